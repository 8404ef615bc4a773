add_subdirectory(include)

tanist_library(recipes USES tanist_client tanist_recipes_headers tanist_support tanist_wire)
target_link_libraries(tanist_recipes PRIVATE nlohmann_json::nlohmann_json)
add_library(Tanist::coordination ALIAS tanist_recipes)

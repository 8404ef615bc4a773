include(GoogleTest)

add_library(test_main STATIC unit/main.cpp)
target_link_libraries(test_main PUBLIC GTest::gmock PRIVATE tanist_support)

add_subdirectory(unit)
add_subdirectory(simulation)
add_subdirectory(system)
add_subdirectory(bench)
add_subdirectory(fuzz)

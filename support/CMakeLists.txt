tanist_library(support
  USES fmt::fmt spdlog::spdlog OpenSSL::SSL Threads::Threads PkgConfig::libsystemd
       nlohmann_json::nlohmann_json)

# asio's non-template half is compiled once, in asio.cpp.
target_compile_definitions(tanist_support PUBLIC ASIO_SEPARATE_COMPILATION ASIO_NO_DEPRECATED)
target_include_directories(tanist_support SYSTEM PUBLIC ${ASIO_INCLUDE_DIR})

add_subdirectory(http)

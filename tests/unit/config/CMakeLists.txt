tanist_test(config SOURCES manual_test.cpp yaml_test.cpp zoo_cfg_test.cpp USES tanist_sidecar)
target_compile_definitions(config_test PRIVATE TANIST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

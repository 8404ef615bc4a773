add_subdirectory(redis)
add_subdirectory(postgresql)

tanist_library(presets
  USES tanist_config tanist_model tanist_postgresql tanist_redis tanist_services tanist_support)

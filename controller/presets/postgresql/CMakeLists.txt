tanist_library(postgresql
  USES tanist_config tanist_healthcheck tanist_model tanist_services tanist_support absl::strings
       ${CMAKE_DL_LIBS})
# libpq is loaded when it is needed.
target_include_directories(tanist_postgresql SYSTEM PUBLIC ${libpq_INCLUDE_DIRS})

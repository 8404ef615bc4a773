tanist_library(redis
  USES tanist_config tanist_healthcheck tanist_model tanist_services tanist_support absl::strings
       PkgConfig::hiredis)

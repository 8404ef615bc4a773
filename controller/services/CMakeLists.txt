tanist_library(services FOLDERS hooks virtual_ip
  USES tanist_config tanist_healthcheck tanist_model tanist_support absl::strings)

tanist_library(config USES tanist_healthcheck tanist_server tanist_support yaml-cpp absl::strings)

tanist_library(model USES tanist_healthcheck tanist_support absl::strings nlohmann_json::nlohmann_json)

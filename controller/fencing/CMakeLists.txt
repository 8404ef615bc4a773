tanist_library(fencing FOLDERS methods
  USES tanist_config tanist_http tanist_model tanist_support absl::strings nlohmann_json::nlohmann_json)

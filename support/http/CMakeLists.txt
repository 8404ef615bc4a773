tanist_library(http USES tanist_support absl::strings PkgConfig::httplib nlohmann_json::nlohmann_json)

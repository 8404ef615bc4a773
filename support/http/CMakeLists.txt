tanist_library(http USES tanist_support PkgConfig::httplib nlohmann_json::nlohmann_json)

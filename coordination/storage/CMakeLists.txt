tanist_library(storage USES tanist_support tanist_zab PkgConfig::xxhash)

tanist_library(tree
  USES tanist_support tanist_wire absl::flat_hash_map absl::flat_hash_set PkgConfig::xxhash)

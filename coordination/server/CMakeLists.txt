tanist_library(server FOLDERS driver
  USES tanist_storage tanist_support tanist_tree tanist_wire tanist_zab absl::btree absl::strings
       absl::node_hash_map)

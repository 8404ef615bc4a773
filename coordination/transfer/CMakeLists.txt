find_package(ZLIB REQUIRED)
tanist_library(transfer USES tanist_storage tanist_support tanist_tree tanist_wire tanist_zab ZLIB::ZLIB)

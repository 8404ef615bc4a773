tanist_library(api FOLDERS page
  USES tanist_config tanist_doctor tanist_fencing tanist_http tanist_model tanist_server tanist_support
       absl::strings PkgConfig::prometheus)

# The page's style sheet goes into the binary.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.css)
file(READ page/page.css page_style)
configure_file(page/page_style.h.in page_style.h @ONLY)
target_include_directories(tanist_api PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# Makes the current folder belong to a target, which may include headers only of its own and of those it uses.
# A subfolder belongs to it too, unless that has a target of its own.
function(tanist_own_folder target)
  foreach(used IN LISTS ARGN)
    if(used MATCHES "^tanist_" AND NOT TARGET ${used})
      message(FATAL_ERROR "${target} uses ${used}, which must be defined first. That rules out cycles.")
    endif()
  endforeach()
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE folder)
  if(NOT folder MATCHES "^tests")
    set_property(GLOBAL APPEND_STRING PROPERTY tanist_owners
                 "set(\"owner_${folder}\" ${target})\nset(uses_${target} ${target} ${ARGN})\n")
  endif()
endfunction()

# tanist_library(NAME [FOLDERS subfolder...] [USES target...]) makes the library tanist_NAME of every source
# in the current folder and in those subfolders. With SOURCES file..., it has only those.
function(tanist_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;FOLDERS;USES")
  if(NOT arg_SOURCES)
    list(TRANSFORM arg_FOLDERS APPEND /*.cpp)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS *.cpp ${arg_FOLDERS})
  endif()
  if(arg_SOURCES)
    add_library(tanist_${name} STATIC ${arg_SOURCES})
    set(scope PUBLIC)
  else()
    add_library(tanist_${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_include_directories(tanist_${name} ${scope} ${PROJECT_SOURCE_DIR})
  target_link_libraries(tanist_${name} ${scope} ${arg_USES})
  tanist_own_folder(tanist_${name} ${arg_USES})
endfunction()

# Fails the build of `target` if any file under those folders includes what its own target does not use.
function(tanist_check_includes target)
  get_property(owners GLOBAL PROPERTY tanist_owners)
  set(patterns)
  foreach(folder IN LISTS ARGN)
    list(APPEND patterns ${folder}/*.h ${folder}/*.cpp)
  endforeach()
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${patterns})
  set(layout ${PROJECT_BINARY_DIR}/layout.cmake)
  file(CONFIGURE OUTPUT ${layout} CONTENT "${owners}set(files \"${files}\")\n" @ONLY)
  set(script ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake)
  add_custom_command(OUTPUT ${layout}.checked
                     COMMAND ${CMAKE_COMMAND} -DLAYOUT=${layout} -P ${script}
                     WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                     DEPENDS ${layout} ${script} ${files}
                     COMMENT "Checking includes against each target's USES" VERBATIM)
  add_custom_target(includes DEPENDS ${layout}.checked)
  add_dependencies(${target} includes)
endfunction()

# tanist_test(NAME SOURCES file... USES target...) defines the googletest program NAME_test.
function(tanist_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_USES} test_main)
  # Optimising test bodies doubles their build time and gains nothing.
  target_compile_options(${name}_test PRIVATE -O0)
  # A sanitizer makes the longest simulated story take minutes.
  math(EXPR timeout "300 + 1500 * ${TANIST_SANITIZED}")
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT ${timeout})
endfunction()

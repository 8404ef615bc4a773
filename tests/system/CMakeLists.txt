# Debian's interpreter comes first, since it is the one that sees Debian's pytest, kazoo and redis.
find_program(TANIST_PYTHON python3 HINTS /usr/bin)

add_subdirectory(clients)
add_subdirectory(library)

file(GLOB system_tests CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS system_tests)
  cmake_path(GET file STEM stem)
  string(REGEX REPLACE "^test_" "" topic ${stem})

  file(STRINGS ${file} bundled_only REGEX "^pytestmark = .*bundled_only")
  set(engines bundled)
  if(NOT bundled_only)
    list(APPEND engines apache)
  endif()

  foreach(engine IN LISTS engines)
    add_test(NAME system.${topic}.${engine}
             COMMAND ${TANIST_PYTHON} -B -m pytest ${file} --engine=${engine}
                     --tanist=${PROJECT_BINARY_DIR}/tanist --skip-code=77)
    set_tests_properties(system.${topic}.${engine}
                         PROPERTIES LABELS "system;${engine}" TIMEOUT 900 SKIP_RETURN_CODE 77)
  endforeach()
endforeach()

# The demo takes any port that is free, even one that another test has claimed for a server that is down.
set_tests_properties(system.demo.bundled PROPERTIES RUN_SERIAL ON)

# These load the ensemble fully. Sanitized, and beside another test, its members get too little processor
# time to renew a lease.
set_tests_properties(system.tenants.bundled PROPERTIES RUN_SERIAL ${TANIST_SANITIZED})

# The upgrade tests start from the last release, which is built once and kept in the build tree.
add_test(NAME system.build_old_release
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build_old_release.sh aacb2eeb46c5eea85d0dc7b7f4b213603a460ce6
                 ${PROJECT_BINARY_DIR}/old-release)
set_tests_properties(system.build_old_release
                     PROPERTIES FIXTURES_SETUP old_release LABELS system TIMEOUT 1800 SKIP_RETURN_CODE 77
                                ENVIRONMENT CMAKE_BUILD_PARALLEL_LEVEL=1)
set_tests_properties(system.upgrade.bundled system.upgrade_ensemble.bundled
                     PROPERTIES FIXTURES_REQUIRED old_release)

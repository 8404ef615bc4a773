add_subdirectory(bench)
add_subdirectory(shell)

add_executable(tanist check.cpp failover.cpp fence.cpp format.cpp guard.cpp main.cpp members.cpp run.cpp serve.cpp status.cpp)
target_link_libraries(tanist PRIVATE tanist_config tanist_controller tanist_server tanist_shell CLI11::CLI11)
target_sources(tanist PRIVATE doctor.cpp init.cpp init_text.cpp table.cpp)
target_compile_definitions(tanist PRIVATE TANIST_VERSION="${PROJECT_VERSION}")
set_target_properties(tanist PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

target_sources(tanist PRIVATE blocking_session.cpp history.cpp maintenance.cpp pause.cpp transfer.cpp)
target_link_libraries(tanist PRIVATE tanist_bench tanist_transfer)

target_sources(tanist PRIVATE recipes/broadcast.cpp recipes/config.cpp recipes/connecting.cpp recipes/discover.cpp
                              recipes/lock.cpp recipes/options.cpp recipes/register.cpp recipes/tethered_job.cpp)
target_link_libraries(tanist PRIVATE tanist_recipes)

add_subdirectory(services)
add_subdirectory(guard)
add_subdirectory(failover)
add_subdirectory(fencing)
add_subdirectory(doctor)
add_subdirectory(http)

tanist_library(state SOURCES state_directory.cpp USES tanist_failover tanist_support)

tanist_library(controller
  SOURCES notifications.cpp pledge_caller.cpp sidecar.cpp
  USES tanist_client tanist_failover tanist_fencing tanist_guard tanist_healthcheck tanist_http
       tanist_services tanist_state tanist_systemd)

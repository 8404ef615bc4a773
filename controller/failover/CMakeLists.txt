# Each of these uses only those before it.
add_subdirectory(step)
add_subdirectory(store)
add_subdirectory(service)
add_subdirectory(facts)
add_subdirectory(replication)
add_subdirectory(election)
add_subdirectory(report)
add_subdirectory(requests)
add_subdirectory(phases)

tanist_library(failover
  USES tanist_election tanist_model tanist_phases tanist_replication tanist_report tanist_requests
       tanist_support)

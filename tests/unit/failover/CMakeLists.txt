tanist_test(failover
  SOURCES sync_proof_test.cpp ranking_test.cpp reason_test.cpp records_test.cpp cluster_state_writer_test.cpp
          key_count_test.cpp local_service_test.cpp
  USES tanist_failover tanist_state)
target_compile_definitions(failover_test PRIVATE TANIST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

tanist_test(failover
  SOURCES quorum_test.cpp ranking_test.cpp reason_test.cpp records_test.cpp term_writer_test.cpp
  USES tanist_failover tanist_state)
target_compile_definitions(failover_test PRIVATE TANIST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

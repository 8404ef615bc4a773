tanist_library(report
  USES tanist_election tanist_facts tanist_model tanist_replication tanist_store absl::strings)

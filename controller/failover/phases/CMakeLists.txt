tanist_library(phases
  USES tanist_election tanist_facts tanist_local_service tanist_model tanist_replication tanist_report
       tanist_store)

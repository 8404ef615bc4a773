tanist_library(doctor
  SOURCES checkup.cpp diagnosis.cpp quorum.cpp
  USES tanist_config tanist_failover tanist_state tanist_support)

tanist_library(report USES tanist_election tanist_facts tanist_model absl::strings)

tanist_library(requests USES tanist_facts tanist_store)

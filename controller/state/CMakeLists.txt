tanist_library(state USES tanist_model tanist_support)

tanist_library(wire USES tanist_support)

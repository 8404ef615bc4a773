tanist_library(bench USES tanist_support tanist_wire)

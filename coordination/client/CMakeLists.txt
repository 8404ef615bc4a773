tanist_library(client USES tanist_support tanist_wire)

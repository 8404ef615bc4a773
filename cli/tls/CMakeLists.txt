tanist_library(cli_tls USES tanist_support)

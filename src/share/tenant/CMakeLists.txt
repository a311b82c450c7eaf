kerf_library(tenant LIBS ledger)

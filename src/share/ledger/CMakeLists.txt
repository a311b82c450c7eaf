kerf_library(ledger LIBS settings)

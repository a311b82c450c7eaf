kerf_fuzzer(fuzz_ledger_shared SOURCES shared.c LIBS compute)

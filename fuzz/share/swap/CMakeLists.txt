kerf_fuzzer(fuzz_swap_files SOURCES files.c LIBS swap_judge ledger)

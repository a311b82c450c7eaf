kerf_fuzzer(fuzz_hook_footprint SOURCES footprint.c LIBS hook_footprint)
kerf_fuzzer(fuzz_hook_loans SOURCES loans.c LIBS hook_loans)

kerf_fuzzer(fuzz_hook_footprint SOURCES footprint.c LIBS hook_footprint)

kerf_fuzzer(fuzz_calls_mirror SOURCES mirror.c LIBS calls)

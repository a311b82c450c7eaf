kerf_fuzzer(fuzz_settings SOURCES settings.c LIBS settings)

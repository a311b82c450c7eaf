kerf_fuzzer(fuzz_ranges_image SOURCES image.c LIBS ranges)

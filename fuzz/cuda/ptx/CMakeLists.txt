kerf_fuzzer(fuzz_ptx_parser SOURCES parser.c LIBS ptx)

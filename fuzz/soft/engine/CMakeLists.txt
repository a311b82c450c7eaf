kerf_fuzzer(fuzz_exec_kernels SOURCES kernels.c LIBS exec)

kerf_fuzzer(fuzz_blas SOURCES task.c LIBS blas_device)

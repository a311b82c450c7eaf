kerf_fuzzer(fuzz_blas SOURCES calls.c LIBS blas_compute)
target_include_directories(fuzz_blas PRIVATE ${PROJECT_SOURCE_DIR}/tests)

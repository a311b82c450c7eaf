pkg_check_modules(BENCH_OPENSSL REQUIRED IMPORTED_TARGET openssl>=3)
kerf_bench(wire_raw SOURCES raw.c LIBS base PkgConfig::BENCH_OPENSSL)
kerf_bench(wire_cuda SOURCES cuda.c LIBS base null_driver)
kerf_bench(wire_host_memory SOURCES host_memory.c LIBS base null_driver)

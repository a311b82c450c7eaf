kerf_fuzzer(fuzz_program SOURCES program.c ${PROJECT_SOURCE_DIR}/src/cli/program.c LIBS image)
kerf_fuzzer(fuzz_top SOURCES top.c LIBS top_view)

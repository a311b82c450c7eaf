set(cli ${PROJECT_SOURCE_DIR}/src/cli)
kerf_fuzzer(fuzz_program SOURCES program.c ${cli}/program.c ${cli}/doctor/contents.c LIBS image)
kerf_fuzzer(fuzz_packages SOURCES packages.c ${cli}/program.c ${cli}/doctor/names.c
  ${cli}/doctor/packages.c ${cli}/doctor/python.c LIBS image)
kerf_fuzzer(fuzz_top SOURCES top.c LIBS top_view)

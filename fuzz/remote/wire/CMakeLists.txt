kerf_fuzzer(fuzz_wire_frames SOURCES frames.c LIBS wire)
target_include_directories(fuzz_wire_frames PRIVATE ${PROJECT_SOURCE_DIR}/tests)
kerf_fuzzer(fuzz_wire_texts SOURCES texts.c LIBS wire)
kerf_fuzzer(fuzz_wire_clients SOURCES clients.c LIBS wire)

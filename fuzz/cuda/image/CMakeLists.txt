kerf_fuzzer(fuzz_image SOURCES image.c LIBS image)
target_include_directories(fuzz_image PRIVATE ${PROJECT_SOURCE_DIR}/tests)

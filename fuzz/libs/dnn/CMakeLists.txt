include_directories(${PROJECT_SOURCE_DIR}/tests)
kerf_fuzzer(fuzz_dnn_older SOURCES older.c device.c LIBS dnn_soft)
kerf_fuzzer(fuzz_dnn_trees SOURCES trees.c device.c ${PROJECT_SOURCE_DIR}/tests/libs/dnn/building.c
  LIBS dnn_soft)

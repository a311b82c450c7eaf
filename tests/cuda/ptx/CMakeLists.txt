kerf_test(ptx_parser SOURCES parser.c ${PROJECT_SOURCE_DIR}/fuzz/cuda/ptx/parser.c LIBS ptx)

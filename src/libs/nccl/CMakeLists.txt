file(GLOB sources CONFIGURE_DEPENDS *.c net/*.c)
kerf_library(nccl_core SOURCES ${sources} LIBS cuda m)
set_source_files_properties(reduce.c PROPERTIES COMPILE_OPTIONS -ftree-vectorize)

# It runs in the program on either driver, so the two stand-ins are the same.
file(GLOB calls CONFIGURE_DEPENDS calls/*.c)
kerf_stand_ins(nccl SOURCES ${calls} LIBS nccl_core CLIENT ${calls} CLIENT_LIBS nccl_core)

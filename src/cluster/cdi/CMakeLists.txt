kerf_library(cdi LIBS settings ${JANSSON_STATIC})

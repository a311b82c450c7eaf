kerf_library(ptx LIBS base)

kerf_library(openblas LIBS base)

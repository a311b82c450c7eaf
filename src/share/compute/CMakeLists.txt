kerf_library(compute LIBS tenant)

kerf_library(table LIBS cuda)

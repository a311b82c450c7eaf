kerf_library(operation LIBS cuda)

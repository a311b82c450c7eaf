kerf_library(settings LIBS cuda)

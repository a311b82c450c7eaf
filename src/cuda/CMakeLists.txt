kerf_library(cuda LIBS base ${CMAKE_DL_LIBS})

kerf_library(image LIBS base ${CMAKE_DL_LIBS})

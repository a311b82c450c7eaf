kerf_library(image LIBS cuda base ${CMAKE_DL_LIBS})

kerf_library(numbers LIBS base m)
# The loops over whole arrays are worth vectorising.
target_compile_options(numbers PRIVATE -ftree-vectorize)

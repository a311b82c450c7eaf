# Apart from the rest, so that its test and its fuzzer can link it.
kerf_library(swap_judge SOURCES judge.c LIBS base)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/judge\\.c$")
kerf_library(swap SOURCES ${sources} LIBS swap_judge tenant)
kerf_names_symbols(swap)
target_compile_options(swap PRIVATE -fno-plt -fno-tree-slp-vectorize)

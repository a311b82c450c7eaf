kerf_test(openblas_calls SOURCES calls.c LIBS openblas)
# The test stands in for a program that holds another BLAS.
target_link_options(openblas_calls PRIVATE LINKER:--export-dynamic-symbol=dlarfg_)

# The target takes the driver's place, and runs each operation at once.
add_library(sparse_without_driver INTERFACE)
target_link_options(sparse_without_driver INTERFACE
  LINKER:--wrap=operation_start,--wrap=operation_queue,--wrap=operation_finish)
kerf_fuzzer(fuzz_sparse_operands SOURCES operands.c LIBS sparse_soft sparse_without_driver)

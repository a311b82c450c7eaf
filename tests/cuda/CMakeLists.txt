kerf_test(cuda_arrays SOURCES arrays.c LIBS cuda)
kerf_test(cuda_copies SOURCES copies.c LIBS cuda)
kerf_test(cuda_visible SOURCES visible.c LIBS soft_machine)

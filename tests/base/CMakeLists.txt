kerf_test(base_containers SOURCES containers.c LIBS base)
kerf_test(base_diag SOURCES diag.c LIBS base)
kerf_test(base_heap SOURCES heap.c LIBS base)

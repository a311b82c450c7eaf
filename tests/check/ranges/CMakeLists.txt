kerf_test(ranges_model SOURCES model.c LIBS kerf_ranges)
kerf_test(ranges_registry SOURCES registry.c LIBS kerf_ranges THREADED)

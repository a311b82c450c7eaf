kerf_test(calls_properties SOURCES properties.c LIBS calls)

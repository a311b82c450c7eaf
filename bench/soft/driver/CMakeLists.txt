kerf_bench(soft_calls SOURCES calls.c LIBS base soft)

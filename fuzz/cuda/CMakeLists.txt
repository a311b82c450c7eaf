kerf_fuzzer(fuzz_soft_visible SOURCES visible.c LIBS soft_machine)

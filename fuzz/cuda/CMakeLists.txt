kerf_fuzzer(fuzz_visible SOURCES visible.c LIBS soft_machine)

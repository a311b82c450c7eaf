kerf_fuzzer(fuzz_fft SOURCES shape.c LIBS fft_compute)

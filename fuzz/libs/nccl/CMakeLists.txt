kerf_fuzzer(fuzz_nccl_peer SOURCES peer.c LIBS nccl_core)

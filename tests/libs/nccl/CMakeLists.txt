kerf_test(nccl_parts SOURCES parts.c LIBS nccl_core THREADED)

kerf_executable(nccl_ranks testbin tests SOURCES ranks.c results.c order.c lives.c
  LIBS soft_nccl2 soft numbers)
kerf_pytest(test_ranks.py THREADED STRICT)

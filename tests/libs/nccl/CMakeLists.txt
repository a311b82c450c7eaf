kerf_test(nccl_parts SOURCES parts.c LIBS nccl_core THREADED)

kerf_executable(nccl_ranks testbin tests SOURCES ranks.c results.c order.c lives.c overlaps.c
  LIBS soft_nccl2 soft numbers)
kerf_pytest(test_ranks.py STRICT)
kerf_register_test(nccl_threads THREADED STRICT ENV KERF_SOFT_DEVICES=3
  COMMAND ${PROJECT_BINARY_DIR}/bin/kerf run --device soft $<TARGET_FILE:nccl_ranks> threads
    movements same_bits messages order graphs host_buffers children comings_and_goings forming
    bad_arguments mismatches aborts)

# The worker opens libcuda.so.1 by name, so a test links the driver that it wants.
set(keep_driver -Wl,--no-as-needed)
kerf_test(worker_requests SOURCES requests.c rig.c LIBS worker ${keep_driver} soft)
kerf_cuda_program(worker_fresh_memory SOURCE fresh_memory.cu FOLDER testbin)
kerf_pytest(test_fresh_memory.py PLAIN)
kerf_test(worker_steering PLAIN SOURCES steering.c rig.c LIBS worker ${keep_driver} null_driver)
kerf_test(worker_random_requests SOURCES random_requests.c stand_in.c rig.c
  LIBS worker ${keep_driver} null_driver)

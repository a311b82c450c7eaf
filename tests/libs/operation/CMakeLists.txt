kerf_executable(queued_operations testbin tests SOURCES queued.c LIBS operation)
kerf_pytest(test_operations.py STRICT)

# The scenarios need a server, which test_remote.py starts.
file(GLOB sources CONFIGURE_DEPENDS *.c)
kerf_executable(client_scenarios testbin tests SOURCES ${sources}
  LIBS remote_driver wire base PkgConfig::CMOCKA)
kerf_executable(client_random_program testbin tests SOURCES random/program.c LIBS soft base)
kerf_pytest(test_host_memory.py THREADED STRICT)
kerf_pytest(test_remote.py THREADED STRICT)
kerf_pytest(test_programs.py STRICT)
kerf_pytest(test_sharing.py STRICT)
kerf_pytest(test_pools.py THREADED STRICT)

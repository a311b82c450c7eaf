# The scenarios need a server, which test_requests.py starts.
kerf_executable(library_scenarios testbin tests SOURCES scenarios.c
  LIBS remote_toy2 remote_driver PkgConfig::CMOCKA)
add_dependencies(library_scenarios toy_stand_ins)
kerf_pytest(test_requests.py THREADED STRICT)

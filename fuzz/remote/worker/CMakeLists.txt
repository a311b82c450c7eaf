set(tests ${PROJECT_SOURCE_DIR}/tests)
kerf_fuzzer(fuzz_requests SOURCES requests.c ${tests}/remote/worker/stand_in.c
  ${tests}/remote/worker/rig.c
  LIBS worker -Wl,--no-as-needed null_driver)
target_include_directories(fuzz_requests PRIVATE ${tests})
kerf_fuzzer(fuzz_library_calls SOURCES library_calls.c LIBS trusting)
add_dependencies(fuzz_library_calls kerf_requests_toy)

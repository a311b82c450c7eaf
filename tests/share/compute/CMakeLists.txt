kerf_driver(sliced_driver FOLDER testlib/sliced SOURCES sliced/device.c sliced/driver.c LIBS base)
target_include_directories(sliced_driver PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_target_properties(sliced_driver PROPERTIES EXCLUDE_FROM_ALL ON)

# No RPATH, so that LD_LIBRARY_PATH picks the driver.
kerf_executable(limit_workload testbin tests SOURCES workload.c LIBS sliced_driver)
set_target_properties(limit_workload PROPERTIES SKIP_BUILD_RPATH ON)
add_dependencies(benches limit_workload hook_actor)

kerf_test(compute_arithmetic SOURCES arithmetic.c LIBS compute)
kerf_pytest(test_compute.py)

kerf_driver(sliced_driver FOLDER testlib/sliced SOURCES sliced/device.c sliced/driver.c LIBS base)
target_include_directories(sliced_driver PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_target_properties(sliced_driver PROPERTIES EXCLUDE_FROM_ALL ON)

add_library(sliced_nvml SHARED EXCLUDE_FROM_ALL sliced/nvml.c)
target_include_directories(sliced_nvml PRIVATE ${PROJECT_SOURCE_DIR}/tests)
kerf_uses(sliced_nvml sliced_driver base)
set_target_properties(sliced_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/testlib/sliced)

# No RPATH, so that LD_LIBRARY_PATH picks the driver.
kerf_executable(limit_workload testbin tests SOURCES workload.c LIBS sliced_driver)
set_target_properties(limit_workload PROPERTIES SKIP_BUILD_RPATH ON)
add_dependencies(limit_workload sliced_nvml)
add_dependencies(benches limit_workload hook_actor)

kerf_test(compute_arithmetic SOURCES arithmetic.c LIBS compute)
kerf_test(compute_debts SOURCES debts.c LIBS compute)
kerf_test(compute_threads SOURCES threads.c LIBS compute THREADED)
kerf_pytest(test_compute.py)

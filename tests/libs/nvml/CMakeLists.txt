kerf_pytest(test_monitors.py PLAIN)
add_dependencies(tests soft soft_nvml)

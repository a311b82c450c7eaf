kerf_pytest(test_bindings.py PLAIN)
kerf_pytest(test_numba.py PLAIN)

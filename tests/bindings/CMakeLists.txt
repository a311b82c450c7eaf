kerf_pytest(test_bindings.py PLAIN STRICT)
kerf_pytest(test_numba.py PLAIN)

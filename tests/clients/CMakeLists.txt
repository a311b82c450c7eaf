kerf_pytest(test_clients.py PLAIN)
kerf_pytest(test_numba.py PLAIN)

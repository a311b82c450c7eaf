kerf_pytest(test_containers.py PLAIN)

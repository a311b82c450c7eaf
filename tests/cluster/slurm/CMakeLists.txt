kerf_pytest(test_shards.py PLAIN)

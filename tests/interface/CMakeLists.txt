kerf_pytest(test_released.py PLAIN)
kerf_pytest(test_manual.py PLAIN)
kerf_pytest(test_layers.py PLAIN)
kerf_pytest(test_skips.py PLAIN)

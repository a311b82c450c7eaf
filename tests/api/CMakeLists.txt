kerf_pytest(test_table.py PLAIN)
kerf_pytest(test_libraries.py PLAIN)
kerf_pytest(test_generator.py PLAIN)

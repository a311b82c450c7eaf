kerf_test(tenant_threads SOURCES threads.c LIBS compute THREADED)
kerf_pytest(test_tenants.py)

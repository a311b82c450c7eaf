kerf_test(tenant_threads SOURCES threads.c LIBS tenant THREADED)
kerf_pytest(test_tenants.py)

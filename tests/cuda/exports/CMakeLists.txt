# A driver that serves one call, to show what the shared part does by itself.
kerf_driver(bare_driver FOLDER testlib/bare SOURCES bare_driver.c)
set_target_properties(bare_driver PROPERTIES EXCLUDE_FROM_ALL ON)

kerf_test(exports_fallbacks SOURCES fallbacks.c LIBS bare_driver)
kerf_test(exports_logs SOURCES logs.c LIBS bare_driver)
kerf_pytest(test_attributes.py PLAIN)
kerf_pytest(test_exports.py PLAIN)
kerf_pytest(test_messages.py PLAIN)

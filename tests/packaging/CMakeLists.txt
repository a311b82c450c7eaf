kerf_executable(filler testbin tests SOURCES filler.c LIBS bare_driver)

kerf_pytest(test_installed.py PLAIN)

kerf_test(ledger_races SOURCES races.c LIBS tenant)
# A sanitizer multiplies the instructions to step through.
kerf_test(ledger_stepping SOURCES stepping.c LIBS tenant PLAIN)
kerf_pytest(test_bad_ledgers.py)
kerf_test(ledger_places SOURCES places.c LIBS tenant)

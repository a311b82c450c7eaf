kerf_test(calls_properties SOURCES properties.c LIBS calls)
kerf_test(calls_mirrors SOURCES mirrors.c LIBS calls)
kerf_register_test(calls_mirrors_compared COMMAND calls_mirrors ENV KERF_NO_WRITE_TRACKING=1)

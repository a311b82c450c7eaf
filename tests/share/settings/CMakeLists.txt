kerf_test(settings_reading SOURCES settings.c LIBS settings)

kerf_test(numbers_conversions SOURCES conversions.c LIBS numbers)

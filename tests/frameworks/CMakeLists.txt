# These tests need 16 GB of packages, so they run from make test-frameworks and not from CTest.
add_library(count_waits MODULE EXCLUDE_FROM_ALL count_waits.c)
set_target_properties(count_waits PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/testbin)
add_dependencies(tests count_waits)

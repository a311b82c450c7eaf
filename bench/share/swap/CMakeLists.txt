# The driver that does nothing, with the virtual memory that swapping needs.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/support/null/*.c)
kerf_driver(roomy_driver FOLDER testlib/roomy SOURCES ${sources} roomy.c)
target_compile_definitions(roomy_driver PRIVATE NULL_HAS_VIRTUAL_MEMORY)
target_include_directories(roomy_driver PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_target_properties(roomy_driver PROPERTIES EXCLUDE_FROM_ALL ON)
add_dependencies(benches roomy_driver)

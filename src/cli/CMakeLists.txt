# Commands register themselves.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(kerf ${sources})
target_compile_definitions(kerf PRIVATE KERF_VERSION="${PROJECT_VERSION}")
kerf_uses(kerf cdi check_report image ledger wire)
add_dependencies(kerf kerf_check kerf_server)

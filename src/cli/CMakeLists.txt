# Commands register themselves.
file(GLOB sources CONFIGURE_DEPENDS *.c doctor/*.c)
list(FILTER sources EXCLUDE REGEX "/top_(json|read|snapshot|text)\\.c$")
# Apart, so that its reader can be tested and fuzzed.
kerf_library(top_view SOURCES top_json.c top_read.c top_snapshot.c top_text.c
  LIBS ledger settings ${JANSSON_STATIC})

add_executable(kerf ${sources})
target_compile_definitions(kerf PRIVATE KERF_VERSION="${PROJECT_VERSION}")
kerf_uses(kerf cdi check_report image ledger top_view wire)
add_dependencies(kerf kerf_check kerf_inquiry kerf_server kerf-witness)
configure_file(triton-ptxas ${PROJECT_BINARY_DIR}/lib/kerf/triton-ptxas COPYONLY)

# What needs no driver, so that tests and fuzzers can take it alone.
kerf_library(check_rewrite SOURCES rewrite/scan.c rewrite/emit.c LIBS ptx base)

file(GLOB sources CONFIGURE_DEPENDS *.c calls/*.c exact/*.c nvtx/*.c)
add_library(kerf_check SHARED ${sources} rewrite/device_table.c rewrite/modules.c)
set_target_properties(kerf_check PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kerf)
kerf_uses(kerf_check check_rewrite ranges image cuda)
target_link_options(kerf_check PRIVATE -Wl,-Bsymbolic -Wl,-z,nodelete -Wl,--exclude-libs,ALL)
if(NOT KERF_FUZZ)
  target_link_options(kerf_check PRIVATE -Wl,--no-undefined)
endif()

# The command's half.
file(GLOB sources CONFIGURE_DEPENDS report/*.c)
kerf_library(check_report SOURCES ${sources} LIBS base image ${JANSSON_STATIC} ${CMAKE_DL_LIBS})
target_compile_definitions(check_report PRIVATE KERF_VERSION="${PROJECT_VERSION}")

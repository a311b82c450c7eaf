file(GLOB sources CONFIGURE_DEPENDS *.c library/*.c)
set_source_files_properties(${KERF_GENERATED}/remote/calls/serve.c PROPERTIES GENERATED TRUE)
kerf_library(worker SOURCES ${sources} ${KERF_GENERATED}/remote/calls/serve.c
  LIBS calls image wire base ${CMAKE_DL_LIBS})
kerf_names_symbols(worker PUBLIC)
kerf_optimise_whole(worker)

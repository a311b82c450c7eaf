file(GLOB sources CONFIGURE_DEPENDS *.c library/*.c)
set_source_files_properties(${KERF_GENERATED}/remote/calls/send.c PROPERTIES GENERATED TRUE)
kerf_driver(remote_driver FOLDER lib/kerf/remote SOURCES ${sources} ${KERF_GENERATED}/remote/calls/send.c
  LIBS cuda_composed calls image wire base)
kerf_names_symbols(remote_driver)
kerf_optimise_whole(remote_driver)

kerf_nvml(remote_nvml FOLDER lib/kerf/remote SOURCES nvml/processes.c nvml/source.c
  LIBS calls image wire base)
kerf_names_symbols(remote_nvml)

file(GLOB sources CONFIGURE_DEPENDS *.c front/*.c device/*.c)
kerf_stand_ins(sparse SOURCES ${sources} LIBS operation numbers CLIENT statuses.c)
set_source_files_properties(device/panel.c PROPERTIES COMPILE_OPTIONS -ftree-vectorize)

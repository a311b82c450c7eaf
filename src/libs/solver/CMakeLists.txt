file(GLOB sources CONFIGURE_DEPENDS *.c routines/*.c)
kerf_stand_ins(solver SOURCES ${sources} LIBS numbers openblas operation m)

file(GLOB sources CONFIGURE_DEPENDS *.c)
kerf_library(ranges LIBS image base)
kerf_public_library(kerf_ranges VERSION 1.0.0
  DESCRIPTION "A model of which device addresses a kernel may touch"
  SOURCES ${sources} LIBS image base)

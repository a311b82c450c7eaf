# What the driver and NVML have in common.
kerf_library(soft_machine SOURCES machine/board.c machine/hardware.c LIBS image cuda)

file(GLOB sources CONFIGURE_DEPENDS code/*.c core/*.c graph/*.c memory/*.c nested/*.c queue/*.c)
kerf_driver(soft FOLDER lib/kerf/soft SOURCES ${sources}
  LIBS cuda_composed exec image soft_machine)
kerf_nvml(soft_nvml FOLDER lib/kerf/soft SOURCES machine/nvml_source.c LIBS soft_machine)
# cuda.h must be read as the exports read it, before any other header includes it.
target_compile_options(soft PRIVATE "SHELL:-include ${PROJECT_SOURCE_DIR}/src/cuda/exports/driver.h")

# Slurm loads only plug-ins that were built against its own version's headers.
find_path(SLURM_INCLUDE slurm/spank.h)
if(SLURM_INCLUDE)
  add_library(kerf_spank MODULE spank.c)
  set_target_properties(kerf_spank PROPERTIES PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kerf)
  target_include_directories(kerf_spank SYSTEM PRIVATE ${SLURM_INCLUDE})
  kerf_uses(kerf_spank ledger)
else()
  message(WARNING "slurm/spank.h was not found, so the Slurm plug-in is not built")
endif()

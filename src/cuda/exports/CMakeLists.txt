set_source_files_properties(${KERF_GENERATED}/cuda/exports.c PROPERTIES GENERATED TRUE)
add_library(cuda_exports OBJECT errors.c logs.c lookup.c older.c unsupported.c
  ${KERF_GENERATED}/cuda/exports.c)
add_library(cuda_composed OBJECT composed.c)
foreach(target cuda_exports cuda_composed)
  kerf_uses(${target} cuda)
  kerf_names_symbols(${target})
endforeach()

set(folder ${KERF_GENERATED}/remote/calls)
set(api ${PROJECT_SOURCE_DIR}/api)
set(outputs structures.h structures.c send.h send.c serve.h serve.c layouts.md)
list(TRANSFORM outputs PREPEND ${folder}/)
kerf_generate(calls OUTPUTS ${outputs} ARGS ${PROJECT_SOURCE_DIR} ${CUDA_INCLUDE} ${folder}
  DEPENDS ${api}/driver.txt ${api}/remote.txt ${api}/kerfapi/call_model.py
    ${api}/kerfapi/call_code.py ${api}/kerfapi/call_listing.py
    ${CMAKE_CURRENT_SOURCE_DIR}/requests.h ${CMAKE_CURRENT_SOURCE_DIR}/layouts.h)

file(GLOB sources CONFIGURE_DEPENDS *.c)
kerf_library(calls SOURCES ${sources} ${folder}/structures.c LIBS cuda wire)
kerf_names_symbols(calls)
kerf_optimise_whole(calls)

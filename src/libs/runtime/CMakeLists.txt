set(folder ${KERF_GENERATED}/libs/runtime)
kerf_generate(runtime OUTPUTS ${folder}/lists.h ${folder}/exports12.c ${folder}/exports13.c
  ARGS runtime.txt ${CMAKE_CURRENT_SOURCE_DIR}/abi.h ${CUDA_INCLUDE} ${folder}
  DEPENDS abi.h ${PROJECT_SOURCE_DIR}/api/runtime.txt
    ${PROJECT_SOURCE_DIR}/api/kerfapi/runtime_table.py ${CUDA_INCLUDE}/cuda_runtime_api.h)

kerf_library(runtime LIBS image cuda)

# The two libraries differ only in their generated exports.
foreach(major 12 13)
  set(versions ${folder}/exports${major}.map)
  file(CONFIGURE OUTPUT ${versions}
    CONTENT "libcudart.so.${major} { global: cuda*; __cuda*; local: *; };\n")
  add_library(cudart${major} SHARED ${folder}/exports${major}.c)
  set_target_properties(cudart${major} PROPERTIES OUTPUT_NAME cudart SUFFIX .so.${major}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kerf/runtime)
  kerf_uses(cudart${major} runtime)
  # nodelete: the library registers a function to run at exit.
  target_link_options(cudart${major} PRIVATE -Wl,--version-script=${versions} -Wl,-z,nodelete
    $<$<NOT:$<BOOL:${KERF_FUZZ}>>:-Wl,--no-undefined>)
endforeach()

# For linking with a toolkit that lacks this name.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kerf/runtime)
file(CREATE_LINK libcudart.so.13 ${PROJECT_BINARY_DIR}/lib/kerf/runtime/libcudart.so SYMBOLIC)

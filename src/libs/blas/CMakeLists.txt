kerf_library(blas_task SOURCES task.c LIBS cuda)
file(GLOB sources CONFIGURE_DEPENDS device/*.c)
kerf_library(blas_device SOURCES ${sources} LIBS blas_task m)
file(GLOB sources CONFIGURE_DEPENDS front/*.c)
kerf_library(blas_front SOURCES ${sources} LIBS blas_task)

set(folder ${KERF_GENERATED}/libs/blas)
set(libraries cublasLt12 cublasLt13 cublas12 cublas13)
list(TRANSFORM libraries REPLACE "(.+)" "${folder}/\\1.c" OUTPUT_VARIABLE outputs)
kerf_generate(blas OUTPUTS ${outputs} ARGS blas.txt ${folder} DEPENDS ${PROJECT_SOURCE_DIR}/api/blas.txt)

foreach(target IN LISTS libraries)
  string(REGEX MATCH "^([^0-9]+)(.+)" parts ${target})
  set(name ${CMAKE_MATCH_1})
  set(major ${CMAKE_MATCH_2})
  file(CONFIGURE OUTPUT ${folder}/${target}.map
    CONTENT "lib${name}.so.${major} { global: cublas*; local: *; };\n")
  add_library(${target} SHARED ${folder}/${target}.c)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${major}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kerf/runtime)
  target_compile_definitions(${target} PRIVATE MAJOR=${major})
  kerf_uses(${target} blas_front)
  target_link_options(${target} PRIVATE -Wl,--version-script=${folder}/${target}.map)
  if(name STREQUAL cublas)
    # Programs rely on libcublas to bring libcublasLt along, as NVIDIA's does.
    target_link_libraries(${target} PRIVATE -Wl,--no-as-needed cublasLt${major} -Wl,--as-needed)
  endif()
endforeach()

# kerf_generate(MODULE OUTPUTS ... ARGS ... [DEPENDS ...] [NAME n]): runs kerfapi.MODULE before
# anything is compiled or linted. NAME tells several runs of one module apart.
function(kerf_generate module)
  cmake_parse_arguments(ARG "" NAME "OUTPUTS;ARGS;DEPENDS" NAME ${module} ${ARGN})
  set(package ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kerfapi)
  add_custom_command(OUTPUT ${ARG_OUTPUTS}
    COMMAND ${KERF_PYTHON} -B -m kerfapi.${module} ${ARG_ARGS}
    WORKING_DIRECTORY ${CMAKE_CURRENT_FUNCTION_LIST_DIR}
    DEPENDS ${package}/${module}.py ${package}/cheader.py ${package}/output.py ${package}/table.py
      ${ARG_DEPENDS}
    COMMENT "Generating from the API table: ${ARG_NAME}" VERBATIM)
  add_custom_target(generate_${ARG_NAME} DEPENDS ${ARG_OUTPUTS})
  add_dependencies(api_headers generate_${ARG_NAME})
endfunction()

add_custom_target(api_headers)

set(folder ${KERF_GENERATED}/cuda)
kerf_generate(driver
  OUTPUTS ${folder}/error_lists.h ${folder}/older.h ${folder}/transfers.h
    ${folder}/residency.h ${folder}/exports.c
  ARGS driver.txt ${CUDA_INCLUDE} ${folder} DEPENDS driver.txt ${CUDA_INCLUDE}/cuda.h)

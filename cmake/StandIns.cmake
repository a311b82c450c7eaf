# The stand-ins for NVIDIA's libraries, each pair made from a table: docs/library-tables.md.

# Holds, as its property REDIRECTS, the rows by which src/libs/select chooses these libraries.
add_library(stand_ins INTERFACE)
add_custom_target(all_stand_ins)

# One shared object, as build/PLACE/libNAME.so.MAJOR.
function(kerf_stand_in side place generated name major needs)
  set(target ${side}_${name}${major})
  set(map ${generated}/${name}${major}.map)
  add_library(${target} SHARED ${generated}/${name}${major}.c)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${major}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${place}/${side} LINK_DEPENDS ${map})
  target_link_libraries(${target} PRIVATE ${ARGN} table)
  # -Bsymbolic: a library's calls to itself must not reach another version in the same process.
  target_link_options(${target} PRIVATE -Wl,--version-script=${map} -Wl,--no-undefined-version
    -Wl,-Bsymbolic -Wl,-z,nodelete $<$<NOT:$<BOOL:${KERF_FUZZ}>>:-Wl,--no-undefined>)
  if(needs)
    target_link_libraries(${target} PRIVATE -Wl,--no-as-needed ${side}_${needs}${major}
      -Wl,--as-needed)
  endif()
  add_dependencies(${table}_stand_ins ${target})
endfunction()

# Has ours loaded for libNAME.so.MAJOR. The first version to be named is also libNAME.so.
function(kerf_redirect name major)
  set_property(TARGET stand_ins APPEND PROPERTY REDIRECTS
    "{\"lib${name}\", \".${major}\", \"lib${name}.so.${major}\"},"
    "{\"lib${name}\", NULL, \"lib${name}.so.${major}\"},")
endfunction()

# kerf_stand_ins(NAME SOURCES ... [LIBS ...] [CLIENT ...] [CLIENT_LIBS ...] [WORKER ...]
# [WORKER_LIBS ...] [RULES_LIBS ...] [FOR_TESTS]): the target NAME_stand_ins, which builds the
# software device's libraries, the client's, and the worker's module, from api/NAME.txt. FOR_TESTS
# takes the table from the current folder, and builds into testlib/.
function(kerf_stand_ins table)
  cmake_parse_arguments(ARG "FOR_TESTS" ""
    "SOURCES;LIBS;CLIENT;CLIENT_LIBS;WORKER;WORKER_LIBS;RULES_LIBS" ${ARGN})
  set(api ${PROJECT_SOURCE_DIR}/api)
  set(file ${api}/${table}.txt)
  set(place lib/kerf)
  add_custom_target(${table}_stand_ins)
  if(ARG_FOR_TESTS)
    set(file ${CMAKE_CURRENT_SOURCE_DIR}/${table}.txt)
    set(place testlib)
  else()
    add_dependencies(all_stand_ins ${table}_stand_ins)
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  execute_process(COMMAND ${KERF_PYTHON} -B -m kerfapi.libraries ${file} WORKING_DIRECTORY ${api}
    OUTPUT_VARIABLE libraries COMMAND_ERROR_IS_FATAL ANY)

  set(generated ${KERF_GENERATED}/libs/${table})
  set(outputs calls.h requests.h unserved.c unsent.c soft.c local.c rows.c senders.c module.c)
  foreach(library IN LISTS libraries)
    string(REGEX MATCH "(.*):(.*):(.*)" parts ${library})
    set(name ${CMAKE_MATCH_1})
    set(major ${CMAKE_MATCH_2})
    set(needs ${CMAKE_MATCH_3})
    list(APPEND outputs ${name}${major}.c ${name}${major}.map)
    kerf_stand_in(soft ${place} ${generated} ${name} ${major} "${needs}"
      ${table}_soft ${table}_unserved ${ARG_LIBS})
    kerf_stand_in(remote ${place} ${generated} ${name} ${major} "${needs}"
      ${table}_client ${table}_unserved ${table}_rows ${ARG_CLIENT_LIBS})
    if(NOT ARG_FOR_TESTS)
      kerf_redirect(${name} ${major})
    endif()
  endforeach()
  list(TRANSFORM outputs PREPEND ${generated}/)
  file(GLOB readers ${api}/kerfapi/library_*.py)
  kerf_generate(libraries NAME ${table}_table OUTPUTS ${outputs} ARGS ${file} ${generated}
    DEPENDS ${file} ${readers})

  add_library(${table}_soft OBJECT ${generated}/soft.c ${ARG_SOURCES})
  kerf_uses(${table}_soft table ${ARG_LIBS})
  add_library(${table}_unserved OBJECT ${generated}/unserved.c)
  kerf_uses(${table}_unserved)
  add_library(${table}_client OBJECT ${generated}/senders.c ${generated}/unsent.c
    ${generated}/local.c ${ARG_CLIENT})
  kerf_uses(${table}_client table ${ARG_CLIENT_LIBS})
  add_library(${table}_rows STATIC ${generated}/rows.c)
  kerf_uses(${table}_rows ${ARG_RULES_LIBS})
  # These only pass arguments on, and are long.
  set_source_files_properties(${generated}/unserved.c ${generated}/senders.c ${generated}/rows.c
    ${generated}/soft.c PROPERTIES COMPILE_OPTIONS "-O1;-g0")

  add_library(kerf_requests_${table} MODULE ${generated}/module.c ${ARG_WORKER})
  set_target_properties(kerf_requests_${table} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${place})
  target_link_options(kerf_requests_${table} PRIVATE -Wl,-soname,libkerf_requests_${table}.so)
  kerf_uses(kerf_requests_${table} ${table}_rows base ${ARG_WORKER_LIBS})
  add_dependencies(${table}_stand_ins kerf_requests_${table})
endfunction()

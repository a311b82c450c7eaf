# The kinds of target that folders declare. Without SOURCES, a library takes its folder's *.c.

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET GLOBAL cmocka)

add_custom_target(tests)
add_custom_target(benches)
add_custom_target(fuzzers)

macro(kerf_default_sources)
  if(NOT ARG_SOURCES)
    file(GLOB ARG_SOURCES CONFIGURE_DEPENDS *.c)
  endif()
endmacro()

# What every compiled target needs before its first file: the generated headers.
function(kerf_uses target)
  target_link_libraries(${target} PUBLIC ${ARGN})
  add_dependencies(${target} api_headers)
endfunction()

# For targets that name the driver's calls by their exported symbols: see src/cuda/symbols.h.
# PUBLIC after the target does the same for those that link it.
function(kerf_names_symbols target)
  target_compile_options(${target} PRIVATE ${ARGN}
    "SHELL:-include ${PROJECT_SOURCE_DIR}/src/cuda/symbols.h")
endfunction()

# kerf_library(NAME [SOURCES ...] [LIBS ...]): an internal static library. It may end up inside the
# hook, so it binds to old glibc symbol versions.
function(kerf_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBS" ${ARGN})
  kerf_default_sources()
  add_library(${name} STATIC ${ARG_SOURCES})
  target_compile_options(${name} PRIVATE -include ${PROJECT_SOURCE_DIR}/src/base/old_glibc.h)
  kerf_uses(${name} ${ARG_LIBS})
endfunction()

# kerf_public_library(NAME VERSION v DESCRIPTION d [REQUIRES package] [SOURCES ...] [LIBS ...]):
# build/lib/libNAME.so with the symbols of NAME.map, and its pkg-config file.
function(kerf_public_library name)
  cmake_parse_arguments(ARG "" "VERSION;DESCRIPTION;REQUIRES" "SOURCES;LIBS" ${ARGN})
  string(REGEX MATCH "^[0-9]+" major ${ARG_VERSION})
  set(map ${CMAKE_CURRENT_SOURCE_DIR}/${name}.map)
  add_library(${name} SHARED ${ARG_SOURCES})
  set_target_properties(${name} PROPERTIES VERSION ${ARG_VERSION} SOVERSION ${major}
    LINK_DEPENDS ${map})
  target_link_libraries(${name} PRIVATE ${ARG_LIBS})
  target_link_options(${name} PRIVATE "LINKER:--version-script=${map}")
  kerf_uses(${name})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/library.pc.in
    ${PROJECT_BINARY_DIR}/lib/pkgconfig/${name}.pc @ONLY)
endfunction()

# kerf_driver(TARGET FOLDER f SOURCES ... [LIBS ...]): build/f/libcuda.so.1. Entry points must be in
# SOURCES or in OBJECT libraries: the linker searches no archive for a symbol with a weak fallback.
function(kerf_driver target)
  cmake_parse_arguments(ARG "" "FOLDER" "SOURCES;LIBS" ${ARGN})
  kerf_default_sources()
  add_library(${target} SHARED ${ARG_SOURCES})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME cuda SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${ARG_FOLDER})
  kerf_uses(${target} cuda_exports cuda ${ARG_LIBS})
  # -Bsymbolic: a driver's calls to itself must not go through the hook.
  target_link_options(${target} PRIVATE -Wl,-Bsymbolic -Wl,-z,nodelete)
  if(NOT KERF_FUZZ)
    target_link_options(${target} PRIVATE -Wl,--no-undefined)
  endif()
endfunction()

# kerf_nvml(TARGET FOLDER f SOURCES ... [LIBS ...]): build/f/libnvidia-ml.so.1, where SOURCES define
# the functions of libs/nvml/source.h.
function(kerf_nvml target)
  cmake_parse_arguments(ARG "" "FOLDER" "SOURCES;LIBS" ${ARGN})
  add_library(${target} SHARED ${ARG_SOURCES})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${ARG_FOLDER})
  kerf_uses(${target} nvml ${ARG_LIBS})
  target_link_options(${target} PRIVATE -Wl,-Bsymbolic -Wl,-z,nodelete)
endfunction()

# kerf_executable(NAME FOLDER GROUP SOURCES ... [LIBS ...]): build/FOLDER/NAME, built with GROUP.
function(kerf_executable name folder group)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBS" ${ARGN})
  add_executable(${name} EXCLUDE_FROM_ALL ${ARG_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  target_include_directories(${name} PRIVATE
    ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/bench)
  kerf_uses(${name} ${ARG_LIBS})
  add_dependencies(${group} ${name})
endfunction()

# Registers a command with CTest, under its folder and its name less the first word: hook_pools in
# tests/share/hook is share/hook/pools. THREADED ones also run under TSan; SERIAL ones get the machine to
# themselves; PLAIN ones make no sense under a sanitizer; STRICT ones run a second time, on the strict
# software device. Exit status 77 means skipped.
function(kerf_register_test name)
  cmake_parse_arguments(ARG "THREADED;SERIAL;PLAIN;STRICT" "" "COMMAND;ENV" ${ARGN})
  if((KERF_SANITIZE AND ARG_PLAIN) OR (KERF_SANITIZE STREQUAL thread AND NOT ARG_THREADED))
    return()
  endif()
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/tests
    OUTPUT_VARIABLE folder)
  string(REGEX REPLACE "^[a-z]+_(.+)" "${folder}/\\1" name ${name})
  add_test(NAME ${name} COMMAND ${ARG_COMMAND})
  set(env TEST_BUILD_DIR=${PROJECT_BINARY_DIR} TEST_SANITIZER=${KERF_SANITIZE}
    PYTHONDONTWRITEBYTECODE=1
    # Tests run side by side, and must not see each other on the software device.
    KERF_SOFT_STATE=private
    # The hook is preloaded ahead of the sanitizer's own library.
    ASAN_OPTIONS=verify_asan_link_order=0:allocator_may_return_null=1
    # With it, the leak check of gcc 12 crashes on a library with dynamic TLS.
    LSAN_OPTIONS=intercept_tls_get_addr=0
    UBSAN_OPTIONS=print_stacktrace=1
    TSAN_OPTIONS=halt_on_error=1:die_after_fork=0:allocator_may_return_null=1:atexit_sleep_ms=0
    ${ARG_ENV})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${env}" TIMEOUT 400 SKIP_RETURN_CODE 77
    RUN_SERIAL ${ARG_SERIAL})
  if(ARG_STRICT AND NOT KERF_SANITIZE)
    add_test(NAME ${name}.strict COMMAND ${ARG_COMMAND})
    set_tests_properties(${name}.strict PROPERTIES ENVIRONMENT "${env};KERF_SOFT_STRICT=1"
      TIMEOUT 400 SKIP_RETURN_CODE 77 RUN_SERIAL ${ARG_SERIAL})
  endif()
endfunction()

# kerf_test(NAME SOURCES ... [LIBS ...] [ENV K=V ...] [THREADED] [SERIAL] [PLAIN] [STRICT]): a
# cmocka test.
function(kerf_test name)
  cmake_parse_arguments(ARG "THREADED;SERIAL;PLAIN;STRICT" "" "SOURCES;LIBS;ENV" ${ARGN})
  kerf_executable(${name} testbin tests SOURCES ${ARG_SOURCES} LIBS ${ARG_LIBS} PkgConfig::CMOCKA)
  list(FILTER ARGN INCLUDE REGEX "^(THREADED|SERIAL|PLAIN|STRICT)$")
  kerf_register_test(${name} ${ARGN} COMMAND ${name} ENV ${ARG_ENV})
endfunction()

# kerf_pytest(FILE [THREADED] [SERIAL] [PLAIN] [STRICT]): a pytest file.
function(kerf_pytest file)
  cmake_path(GET file STEM name)
  kerf_register_test(${name} ${ARGN}
    COMMAND ${KERF_PYTHON} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/${file})
endfunction()

# kerf_bench(NAME SOURCES ... [LIBS ...]): build/benchbin/NAME, for a bench/*/run.py to start.
function(kerf_bench name)
  kerf_executable(${name} benchbin benches ${ARGN})
endfunction()

# kerf_fuzzer(NAME SOURCES ... [LIBS ...]): a file that defines LLVMFuzzerTestOneInput. Outside a
# fuzzing build it is compiled but not linked, so that it is linted and cannot rot.
function(kerf_fuzzer name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBS" ${ARGN})
  if(KERF_FUZZ)
    kerf_executable(${name} fuzzbin fuzzers ${ARGN})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${ARG_SOURCES})
    kerf_uses(${name} ${ARG_LIBS})
    add_dependencies(tests ${name})
  endif()
endfunction()

set(KERF_NVCC_FLAGS -O2 -std=c++17 -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/tests)

# Runs nvcc on one file. nvcc is called directly, not through CMake's CUDA language, so that each
# program is built with exactly the flags that a user would type.
function(kerf_nvcc output source)
  cmake_path(ABSOLUTE_PATH source)
  cmake_path(GET output PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${output} DEPENDS ${source} DEPFILE ${output}.d
    COMMAND ${NVCC_LAUNCHER} ${NVCC} ${KERF_NVCC_FLAGS} ${ARGN} -MD -MF ${output}.d
      ${source} -o ${output}
    COMMENT "nvcc ${source}" VERBATIM)
endfunction()

# kerf_cuda_image(FILE SOURCE x.cu FLAGS -ptx|-fatbin|-cubin ... [GROUP g]): build/images/FILE.
function(kerf_cuda_image file)
  cmake_parse_arguments(ARG "" "SOURCE;GROUP" "FLAGS" GROUP tests ${ARGN})
  kerf_nvcc(${PROJECT_BINARY_DIR}/images/${file} ${ARG_SOURCE} ${ARG_FLAGS})
  add_custom_target(image_${file} DEPENDS ${PROJECT_BINARY_DIR}/images/${file})
  add_dependencies(${ARG_GROUP} image_${file})
endfunction()

# kerf_cuda_program(NAME SOURCE x.cu [FOLDER f] [GROUP g] [ARCH gencode] [FLAGS ...] [LINK ...]
# [ALSO_STATIC] [RDC]): build/FOLDER/NAME (programs/ by default), linked to NVIDIA's shared runtime with
# an RPATH, as users' programs are. ALSO_STATIC adds build/FOLDER/static/NAME with NVIDIA's static
# runtime. It holds PTX for 8.0 only, unless ARCH says otherwise. RDC links the device runtime.
function(kerf_cuda_program name)
  cmake_parse_arguments(ARG "ALSO_STATIC;RDC" "SOURCE;FOLDER;GROUP;ARCH" "FLAGS;LINK"
    FOLDER programs GROUP tests ARCH arch=compute_80,code=compute_80 ${ARGN})
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  if(ARG_RDC)
    # The device linker needs machine code beside the PTX.
    set(linked ${CMAKE_CURRENT_BINARY_DIR}/${name}_device.o)
    kerf_nvcc(${object} ${ARG_SOURCE} -rdc=true -arch=sm_80 ${ARG_FLAGS} -c)
    add_custom_command(OUTPUT ${linked} DEPENDS ${object} VERBATIM
      COMMAND ${NVCC} -dlink -arch=sm_80 -L${CUDA_LIB} ${object} -o ${linked})
    list(APPEND object ${linked})
    list(APPEND ARG_LINK ${CUDA_LIB}/libcudadevrt.a)
  else()
    kerf_nvcc(${object} ${ARG_SOURCE} -gencode ${ARG_ARCH} ${ARG_FLAGS} -c)
  endif()

  set(folder ${PROJECT_BINARY_DIR}/${ARG_FOLDER})
  set(link ${CMAKE_C_COMPILER} ${object})
  if(KERF_SANITIZE)
    list(APPEND link -fsanitize=${KERF_SANITIZE})
  endif()
  set(libraries ${ARG_LINK} -lstdc++ -lm)
  set(outputs ${folder}/${name})
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${folder}/${name} DEPENDS ${object} VERBATIM COMMAND_EXPAND_LISTS
    COMMAND ${link} ${NVIDIA_CUDART} -Wl,-rpath,${CUDA_LIB} ${libraries} -o ${folder}/${name})
  if(ARG_ALSO_STATIC)
    list(APPEND outputs ${folder}/static/${name})
    file(MAKE_DIRECTORY ${folder}/static)
    add_custom_command(OUTPUT ${folder}/static/${name} DEPENDS ${object} VERBATIM
      COMMAND_EXPAND_LISTS
      COMMAND ${link} ${CUDA_LIB}/libcudart_static.a ${libraries} -o ${folder}/static/${name})
  endif()
  add_custom_target(program_${name} DEPENDS ${outputs})
  add_dependencies(${ARG_GROUP} program_${name})
endfunction()

# For the two ends of remote calls. Optimising across their files lets the compiler specialise the
# one general path for a call that the table marks as hot.
function(kerf_optimise_whole target)
  if(KERF_SANITIZE OR NOT CMAKE_C_COMPILER_ID STREQUAL GNU)
    return()
  endif()
  target_compile_options(${target} PRIVATE -flto=auto -fno-semantic-interposition)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    # The default clears a small structure with "rep stos", which is slow to start. The code is
    # made when it is linked.
    target_link_options(${target} PUBLIC
      -mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign)
  endif()
endfunction()

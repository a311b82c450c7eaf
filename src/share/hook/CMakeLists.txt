# Apart from the rest, so that their tests and their fuzzers can link them.
kerf_library(hook_footprint SOURCES footprint.c LIBS image ptx)
kerf_library(hook_loans SOURCES loans.c LIBS ledger)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(footprint|loans)\\.c$")
add_library(cuda_hook SHARED ${sources})
kerf_uses(cuda_hook hook_footprint hook_loans compute swap)
kerf_names_symbols(cuda_hook)
target_compile_options(cuda_hook PRIVATE -fno-plt -fno-tree-slp-vectorize
  -include ${PROJECT_SOURCE_DIR}/src/base/old_glibc.h)
# dlsym.c says why.
set_source_files_properties(dlsym.c dlopen.c PROPERTIES COMPILE_OPTIONS
  "-O2;-foptimize-sibling-calls;-fno-sanitize=all;-fno-builtin")
# It defines dlopen, so it must do without old_glibc.h, which binds that name to the C library.
set_source_files_properties(dlopen.c PROPERTIES COMPILE_DEFINITIONS KERF_BASE_OLD_GLIBC_H)

set(versions ${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
set_target_properties(cuda_hook PROPERTIES LINK_DEPENDS ${versions})
# Only functions are bound within the library: the layer's table is found by the loader.
target_link_options(cuda_hook PRIVATE
  -Wl,-Bsymbolic-functions -Wl,-z,nodelete -Wl,--version-script=${versions})
if(NOT KERF_SANITIZE AND NOT KERF_FUZZ)
  # Before glibc 2.34 these two hold the dl and pthread calls, which newer ones find in libc.
  target_link_options(cuda_hook PRIVATE -Wl,--no-undefined
    -Wl,--push-state,--no-as-needed,-l:libdl.so.2,-l:libpthread.so.0,--pop-state)
endif()

# Language, warnings, sanitizers, and where the results go.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
# C++ is only for a library that has no other interface.
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

set(KERF_SANITIZE "" CACHE STRING "Value for -fsanitize: address,undefined or thread")
option(KERF_WERROR "Treat compiler warnings as errors" OFF)
option(KERF_FUZZ "Link the fuzz targets with libFuzzer (needs clang)" OFF)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  set(NVCC_LAUNCHER ${CCACHE})
endif()

add_compile_definitions(_GNU_SOURCE CUDA_ENABLE_DEPRECATED)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wno-unused-parameter -ffunction-sections
  -fdata-sections $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes> $<$<BOOL:${KERF_WERROR}>:-Werror>)
add_link_options(-Wl,--gc-sections -Wl,--as-needed)
include_directories(${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
set(KERF_GENERATED ${PROJECT_BINARY_DIR}/generated)
include_directories(SYSTEM ${KERF_GENERATED})

if(KERF_SANITIZE)
  set(CMAKE_C_FLAGS_RELEASE "-O1 -g1")
  add_compile_options(-fsanitize=${KERF_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_compile_definitions(KERF_SANITIZED)
  add_link_options(-fsanitize=${KERF_SANITIZE})
endif()
set(CMAKE_CXX_FLAGS_RELEASE ${CMAKE_C_FLAGS_RELEASE})
if(KERF_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(PkgConfig REQUIRED)
# Static, since loading a shared library would slow the start of every `kerf run`.
find_library(JANSSON_STATIC libjansson.a REQUIRED)

# Registers are raw bytes that take any type. No contraction, so that every variant rounds alike.
set(arithmetic -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math)

set(variants baseline)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT KERF_SANITIZE)
  list(APPEND variants avx2 avx512)
  add_compile_definitions(EXEC_X86_VARIANTS)
endif()
if(NOT KERF_SANITIZE)
  set(vectorize -O3)
endif()
set(flags_avx2 -mavx2 -mf16c -mfma -mbmi -mbmi2 -mtune=skylake)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512vl -mavx512dq -mavx512bw -mprefer-vector-width=512)

file(GLOB sources CONFIGURE_DEPENDS *.c run/*.c translate/*.c)
kerf_library(exec SOURCES ${sources} LIBS ptx base m)
target_compile_options(exec PRIVATE ${arithmetic})

foreach(variant IN LISTS variants)
  add_library(exec_${variant} OBJECT
    lanes/compute.c lanes/matrix.c lanes/memory.c lanes/texels.c)
  target_compile_definitions(exec_${variant} PRIVATE VARIANT=${variant})
  target_compile_options(exec_${variant} PRIVATE ${arithmetic} ${flags_${variant}} ${vectorize})
  target_sources(exec PRIVATE $<TARGET_OBJECTS:exec_${variant}>)
endforeach()

# Kernels may race on their own memory, and order it in ways that TSan cannot see.
if(KERF_SANITIZE STREQUAL thread)
  set_source_files_properties(lanes/compute.c lanes/memory.c lanes/texels.c run/access.c
    PROPERTIES COMPILE_OPTIONS "-fno-sanitize=thread;-O2")
endif()

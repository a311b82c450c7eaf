file(GLOB sources CONFIGURE_DEPENDS compute/*.c)
kerf_library(fft_compute SOURCES ${sources} shape.c LIBS base numbers m)

# The vectors' sizes in bytes, and the instructions that go with them.
set(kits baseline)
set(bytes_baseline 16)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT KERF_SANITIZE)
  list(APPEND kits avx2 avx512)
  target_compile_definitions(fft_compute PRIVATE FFT_X86_KITS)
endif()
set(bytes_avx2 32)
set(flags_avx2 -mavx2 -mfma)
set(bytes_avx512 64)
set(flags_avx512 ${flags_avx2} -mavx512f)
set(size_float 4)
set(size_double 8)

foreach(vectors IN LISTS kits)
  foreach(part float double)
    set(kit ${part}_${vectors})
    math(EXPR lanes "${bytes_${vectors}} / ${size_${part}}")
    add_library(fft_${kit} OBJECT lanes/blocks.c lanes/kiss.cpp lanes/kit.c)
    target_compile_definitions(fft_${kit} PRIVATE KIT=${kit} PART=${part} LANES=${lanes})
    target_compile_options(fft_${kit} PRIVATE ${flags_${vectors}} -fno-strict-aliasing)
    if(NOT kit STREQUAL float_baseline)
      # The linter would read each file once for each kit.
      set_target_properties(fft_${kit} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    endif()
    target_sources(fft_compute PRIVATE $<TARGET_OBJECTS:fft_${kit}>)
  endforeach()
endforeach()
# Linked in, and hidden: the program may need a newer C++ library than the system's.
target_link_options(fft_compute INTERFACE -static-libstdc++)
set_target_properties(fft_compute PROPERTIES LINKER_LANGUAGE CXX)

kerf_stand_ins(fft SOURCES execute.c planning.c plans.c version.c LIBS fft_compute operation
  CLIENT client.c)

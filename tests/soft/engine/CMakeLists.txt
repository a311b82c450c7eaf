add_library(exec_rig STATIC EXCLUDE_FROM_ALL rig.c)
target_include_directories(exec_rig PRIVATE ${PROJECT_SOURCE_DIR}/tests)
kerf_uses(exec_rig exec PkgConfig::CMOCKA)

foreach(name module faults calls textures)
  kerf_test(exec_${name} SOURCES ${name}.c LIBS exec_rig)
endforeach()
kerf_test(exec_progress SOURCES progress.c LIBS exec_rig THREADED)
kerf_test(exec_hostile SOURCES hostile.c ${PROJECT_SOURCE_DIR}/fuzz/soft/engine/kernels.c LIBS exec_rig
  ENV SEEDS=${PROJECT_SOURCE_DIR}/fuzz/soft/engine/seeds)

# These reach the code that is compiled for each instruction set.
foreach(name instructions numbers divergence memory warps)
  kerf_test(exec_${name} SOURCES ${name}.c LIBS exec_rig)
  foreach(vectors baseline avx2)
    kerf_register_test(exec_${name}_${vectors} PLAIN COMMAND exec_${name}
      ENV KERF_SOFT_VECTORS=${vectors})
  endforeach()
endforeach()

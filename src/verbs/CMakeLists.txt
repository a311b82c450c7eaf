pkg_check_modules(IBVERBS REQUIRED IMPORTED_TARGET GLOBAL libibverbs)

file(GLOB sources CONFIGURE_DEPENDS *.c proxy/*.c)
add_library(verbs OBJECT ${sources})
kerf_uses(verbs base PkgConfig::IBVERBS)

kerf_public_library(ibv_extend VERSION 3.2.0 REQUIRES libibverbs LIBS verbs
  DESCRIPTION "Verbs queues in accelerator memory")
kerf_public_library(kerf_verbs_cuda VERSION 1.0.0 REQUIRES ibv_extend
  SOURCES cuda/callbacks.c LIBS cuda
  DESCRIPTION "ibv_extend callbacks for CUDA memory")

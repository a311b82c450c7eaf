# What a client and a worker need too, to judge a call and to carry Lt's descriptors.
kerf_library(blas_rules SOURCES plan.c types.c uses.c lt/attributes.c LIBS numbers)
file(GLOB sources CONFIGURE_DEPENDS compute/*.c)
kerf_library(blas_compute SOURCES ${sources} lt/extras.c lt/plan.c LIBS blas_rules openblas operation)

set(on_both host.c lt/descriptors.c lt/packing.c lt/promises.c)
kerf_stand_ins(blas
  SOURCES ${on_both} handle.c submit.c version.c lt/serving.c LIBS blas_compute
  CLIENT ${on_both} CLIENT_LIBS blas_rules
  WORKER lt/unpacking.c RULES_LIBS blas_rules)

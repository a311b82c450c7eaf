kerf_library(dnn_common SOURCES common/node.c common/status.c common/store.c common/tensor.c
  remote/tree.c LIBS base)
file(GLOB sources CONFIGURE_DEPENDS compute/*.c)
kerf_library(dnn_compute SOURCES ${sources} LIBS dnn_common operation openblas m)

file(GLOB sources CONFIGURE_DEPENDS calls/*.c descriptors/*.c graph/*.c)
set(both common/backend_calls.c common/status_calls.c)
kerf_stand_ins(dnn SOURCES ${sources} ${both} LIBS dnn_compute
  CLIENT remote/client.c remote/getters.c ${both} CLIENT_LIBS dnn_common
  WORKER remote/real.c remote/worker.c WORKER_LIBS dnn_common)

/* The talking part of forming a communicator: who its ranks are, and where they listen. */
#ifndef KERF_LIBS_NCCL_ROSTER_H
#define KERF_LIBS_NCCL_ROSTER_H

#include "libs/nccl/forming.h"

/* Waits. The mesh must be closed after a failure too, and stays empty for a rank of no colour. */
ncclResult_t roster_connect(const struct forming *forming, struct mesh *mesh);

#endif

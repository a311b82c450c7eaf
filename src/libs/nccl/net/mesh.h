/*
 * One rank's connections to all the others. They are all made at the start, so no port stays open,
 * and a rank's end is seen by everybody. Failures are negative errnos.
 */
#ifndef KERF_LIBS_NCCL_NET_MESH_H
#define KERF_LIBS_NCCL_NET_MESH_H

#include "libs/nccl/net/door.h"

struct mesh {
    int rank, size;
    int *sockets; /* by lane and then by rank; -1 where there is none */
};

static inline int *mesh_lane(const struct mesh *mesh, enum lane lane)
{
    return mesh->sockets + (size_t)lane * mesh->size;
}

/* All ranks' doors have the same secrets. After a failure the mesh must still be closed. */
int mesh_connect(struct mesh *mesh, struct door *door, const struct endpoint *endpoints,
                 const struct watch *watch);
/* Tells the peers that nothing more comes. What was sent still arrives. Any thread. */
void mesh_hang_up(const struct mesh *mesh, enum lane lane);
void mesh_close(struct mesh *mesh);

#endif

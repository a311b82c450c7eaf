#include "libs/nccl/net/mesh.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

static int call(struct mesh *mesh, const struct door *door, int peer, struct endpoint endpoint,
                const struct watch *watch)
{
    struct invitation invitation = door->invitation;
    struct greeting greeting = {
        .rank = mesh->rank, .size = mesh->size, .endpoint = invitation.endpoint};
    invitation.endpoint = endpoint;
    for (; greeting.purpose < LANE_COUNT; greeting.purpose++) {
        int socket = door_call(&invitation, greeting, watch);
        if (socket < 0)
            return socket;
        mesh_lane(mesh, greeting.purpose)[peer] = socket;
    }
    return 0;
}

static int admit(struct mesh *mesh, struct door *door, const struct watch *watch)
{
    struct greeting greeting;
    int socket = door_admit(door, &greeting, watch);
    if (socket < 0)
        return socket;
    if (greeting.purpose >= LANE_COUNT || (int)greeting.size != mesh->size ||
        (int)greeting.rank <= mesh->rank || mesh_lane(mesh, greeting.purpose)[greeting.rank] >= 0) {
        sockets_close(socket);
        return -EPROTO;
    }
    mesh_lane(mesh, greeting.purpose)[greeting.rank] = socket;
    return 0;
}

/* A rank calls those below it before it answers those above, so no two wait for each other. */
int mesh_connect(struct mesh *mesh, struct door *door, const struct endpoint *endpoints,
                 const struct watch *watch)
{
    mesh->sockets = malloc(sizeof *mesh->sockets * LANE_COUNT * mesh->size);
    if (!mesh->sockets)
        return -ENOMEM;
    for (int i = 0; i < LANE_COUNT * mesh->size; i++)
        mesh->sockets[i] = -1;
    int status = 0;
    for (int peer = 0; !status && peer < mesh->rank; peer++)
        status = call(mesh, door, peer, endpoints[peer], watch);
    for (int left = LANE_COUNT * (mesh->size - mesh->rank - 1); !status && left; left--)
        status = admit(mesh, door, watch);
    return status;
}

void mesh_hang_up(const struct mesh *mesh, enum lane lane)
{
    for (int peer = 0; mesh->sockets && peer < mesh->size; peer++)
        if (mesh_lane(mesh, lane)[peer] >= 0)
            shutdown(mesh_lane(mesh, lane)[peer], SHUT_WR);
}

void mesh_close(struct mesh *mesh)
{
    for (int i = 0; mesh->sockets && i < LANE_COUNT * mesh->size; i++)
        sockets_close(mesh->sockets[i]);
    free(mesh->sockets);
    mesh->sockets = NULL;
}

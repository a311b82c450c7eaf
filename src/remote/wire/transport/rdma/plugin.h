/* What lib/kerf/libkerf_rdma.so exports. */
#ifndef KERF_REMOTE_WIRE_TRANSPORT_RDMA_PLUGIN_H
#define KERF_REMOTE_WIRE_TRANSPORT_RDMA_PLUGIN_H

#include "remote/wire/transport/transport.h"

struct rdma_plugin {
    bool (*has_device)(void);
    __typeof__(rdma_upgrade) *upgrade;
};

/* The number changes with this structure and with struct transport. */
extern EXPORT const struct rdma_plugin kerf_rdma_plugin_1;

#endif

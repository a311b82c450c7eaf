/*
 * The program's host functions. The worker knows each by a number, and its stream waits while a
 * thread of the client runs it. Any thread.
 */
#ifndef KERF_REMOTE_CLIENT_CALLBACKS_H
#define KERF_REMOTE_CLIENT_CALLBACKS_H

#include "remote/client/client.h"

/* The number of a function that a graph may run any number of times, or 0 where memory is short. */
uint64_t callbacks_add_to_graph(CUDA_HOST_NODE_PARAMS function);
/* The way back. All zero for an unknown number. */
CUDA_HOST_NODE_PARAMS callbacks_in_graph(uint64_t id);
bool callbacks_any_in_graphs(void);
void callbacks_forget_graphs(void);

/* Whether a stream has yet to run one, which may write to any host memory, or wait for anything. */
bool callbacks_pending(void);
/* Makes callbacks_pending true until the stream has done what it has now. */
CUresult callbacks_mark(CUstream stream);

/* Takes a NOTICE_CALLBACK or a NOTICE_PULL. */
void callbacks_receive(struct server *server, uint32_t kind, const uint8_t *notice, size_t size);

#endif

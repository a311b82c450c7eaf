/* What the calls of recurrent networks share. */
#ifndef KERF_LIBS_DNN_CALLS_RNN_H
#define KERF_LIBS_DNN_CALLS_RNN_H

#include "libs/dnn/calls/call.h"

/* Gives the call its network, and returns the descriptor's contents. */
struct dnn_rnn rnn_read(struct call *call, void *descriptor);
/* Gives the call its weights, or their gradients. */
void rnn_add_weights(struct call *call, int type, size_t size, const void *weights, unsigned use);

#endif

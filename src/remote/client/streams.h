/* Streams and their capture. Call unlocked. */
#ifndef KERF_REMOTE_CLIENT_STREAMS_H
#define KERF_REMOTE_CLIENT_STREAMS_H

#include "remote/client/call.h"

/* Costs a round trip only while some capture is under way. */
bool streams_is_capturing(CUstream stream);
/* Replaces CU_STREAM_PER_THREAD, and the null stream where it means that, with the real one. */
CUresult streams_resolve(CUstream *stream);
/* cuStreamSynchronize, by a route. */
CUresult streams_wait(const struct route *route, CUstream stream);
/* The server of a stream that was resolved. */
int streams_server(CUstream stream);

#endif

/* Lets a stream wait while the client does something on its behalf. Any thread. */
#ifndef KERF_REMOTE_WORKER_TICKETS_H
#define KERF_REMOTE_WORKER_TICKETS_H

#include "remote/worker/worker.h"

/* Sends a NOTICE_PULL or NOTICE_CALLBACK and waits for its NOTICE_RESUME, whose data fills `sink`.
 */
void tickets_wait(enum notice_kind kind, uint64_t subject, CUresult status, struct sink sink);
void tickets_resume(const uint8_t *notice, size_t size);

/* A CUhostFn that runs the client's callback whose number is `callback`. */
void tickets_call_client(void *callback);

#endif

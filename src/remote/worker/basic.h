/* The requests that the plain dialect may send. They act on device 0's primary context. */
#ifndef KERF_REMOTE_WORKER_BASIC_H
#define KERF_REMOTE_WORKER_BASIC_H

#include "remote/wire/service.h"

void basic_malloc(const struct service_request *request);
void basic_free(const struct service_request *request);
void basic_memcpy(const struct service_request *request);
void basic_sync(const struct service_request *request);

#endif

/* Prometheus metrics of the running tenants, and of a server. Single-threaded. */
#ifndef KERF_CLI_METRICS_H
#define KERF_CLI_METRICS_H

#include "cli/top.h"
#include "remote/wire/traffic.h"

/* In Prometheus's text format. `traffic` may be NULL. */
void metrics_print(FILE *out, const struct top_snapshot *snapshot, const struct traffic *traffic);

/*
 * Serves /metrics and /healthz on PORT (loopback) or HOST:PORT, from a child process that ends with
 * the calling thread. `traffic` is NULL or in shared memory. Returns 0, or after a message
 * CLI_FAILURE.
 */
int metrics_start(const char *address, const struct traffic *traffic);

#endif

/* What KERF_STATS=1 prints at exit. Any thread. */
#ifndef KERF_REMOTE_CLIENT_STATS_H
#define KERF_REMOTE_CLIENT_STATS_H

#include <stdint.h>

/* Counts a round trip against a request's function. */
void stats_count(uint32_t function);
void stats_print(void);

#endif

/* What KERF_STATS=1 prints at exit. Any thread. */
#ifndef KERF_REMOTE_CLIENT_STATS_H
#define KERF_REMOTE_CLIENT_STATS_H

#include <stdint.h>

/* Counts a round trip against a request's function. */
void stats_count(uint32_t function);
/* Moves the one that was just counted for a library's call to its name, which never ends. Locked.
 */
void stats_count_named(const char *name);
void stats_print(void);

#endif

/* A structure in memory that the server shares with its workers. Any thread. */
#ifndef KERF_REMOTE_WIRE_SHARED_PAGE_H
#define KERF_REMOTE_WIRE_SHARED_PAGE_H

#include <stddef.h>

/* Zeros, and a descriptor that a worker can map. NULL with errno set. */
void *shared_page_create(const char *name, size_t size, int *fd);
/* NULL on failure. */
void *shared_page_map(int fd, size_t size);

#endif

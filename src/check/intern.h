/* One lasting copy of each distinct value, so that records can share it freely. Any thread. */
#ifndef KERF_CHECK_INTERN_H
#define KERF_CHECK_INTERN_H

#include <stddef.h>
#include <stdint.h>

/* NULL when out of memory. */
const void *intern_bytes(const void *bytes, size_t size);
/* NULL for NULL. Text is cut after 4,095 bytes. */
const char *intern_text(const char *text);

#endif

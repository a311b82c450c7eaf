/* The files in lib/kerf/ that this code needs, wherever it has been linked in. Any thread. */
#ifndef KERF_REMOTE_WIRE_COMPANIONS_H
#define KERF_REMOTE_WIRE_COMPANIONS_H

#include <limits.h>
#include <stdbool.h>

bool companion_find(const char *name, char path[PATH_MAX]);

#endif

/* Closes the file system, and the insides of other processes, to this process and what it runs. */
#ifndef KERF_REMOTE_SERVER_LANDLOCK_H
#define KERF_REMOTE_SERVER_LANDLOCK_H

#include "remote/server/grants.h"

/* For the calling thread, after PR_SET_NO_NEW_PRIVS. 0 or a negative errno. */
int landlock_enforce(const struct grants *grants);

#endif

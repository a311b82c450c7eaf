/*
 * The system calls that a worker may make. They leave out what Landlock does not govern on every
 * kernel: signals, connections, new processes, and the modes, times and lengths of files.
 */
#ifndef KERF_REMOTE_SERVER_SYSTEM_CALLS_H
#define KERF_REMOTE_SERVER_SYSTEM_CALLS_H

/* For the calling thread and all that it starts or runs. 0 or a negative errno. */
int system_calls_restrict(void);

#endif

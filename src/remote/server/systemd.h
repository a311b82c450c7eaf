/* The server's side of sd_listen_fds(3) and sd_notify(3), which are too small to need libsystemd.
 */
#ifndef KERF_REMOTE_SERVER_SYSTEMD_H
#define KERF_REMOTE_SERVER_SYSTEMD_H

#include <stddef.h>

#define SYSTEMD_FIRST_FD 3

/* How many sockets were passed to this process. Removes the variables, so that workers lack them.
 */
size_t systemd_take_sockets(void);

/* Sends a state such as "READY=1", if a service manager listens. */
void systemd_notify(const char *state);

#endif

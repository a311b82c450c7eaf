/*
 * Preloaded, it holds up a child of the server at a call that only such a child makes. The first to
 * find the file that STALL_call names makes FILE.taken, and waits until the file is gone.
 */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"

static void stall(const char *variable)
{
    const char *gate = getenv(variable);
    char taken[PATH_MAX];
    if (!gate || access(gate, F_OK))
        return;
    snprintf(taken, sizeof taken, "%s.taken", gate);
    for (int is_first = !mkdir(taken, 0700); is_first && !access(gate, F_OK);)
        usleep(1000);
}

/* A worker's first step. */
EXPORT int setpgid(pid_t pid, pid_t pgid)
{
    stall("STALL_setpgid");
    return ((__typeof__(setpgid) *)dlsym(RTLD_NEXT, "setpgid"))(pid, pgid);
}

/* The first step in changing a tenant's limits. */
EXPORT unsigned alarm(unsigned seconds)
{
    stall("STALL_alarm");
    return ((__typeof__(alarm) *)dlsym(RTLD_NEXT, "alarm"))(seconds);
}

#include "remote/wire/traffic.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

struct traffic *traffic_create(int *fd)
{
    *fd = memfd_create("kerf-traffic", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* Sealed, so that no worker can take the page from under the server. */
    if (*fd < 0 || ftruncate(*fd, sizeof(struct traffic)) || fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK))
        return NULL;
    return traffic_map(*fd);
}

struct traffic *traffic_map(int fd)
{
    void *page = mmap(NULL, sizeof(struct traffic), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return page == MAP_FAILED ? NULL : page;
}

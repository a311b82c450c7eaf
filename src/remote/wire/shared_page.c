#include "remote/wire/shared_page.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

void *shared_page_create(const char *name, size_t size, int *fd)
{
    *fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0)
        return NULL;
    /* Sealed, so that no worker can take the pages from under the server. */
    bool is_ready = !ftruncate(*fd, (off_t)size) &&
                    !fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    void *page = is_ready ? shared_page_map(*fd, size) : NULL;
    if (!page)
        close(*fd);
    return page;
}

void *shared_page_map(int fd, size_t size)
{
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return page == MAP_FAILED ? NULL : page;
}

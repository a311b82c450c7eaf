#include "remote/wire/presence.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

struct presence *presence_create(int *fd)
{
    *fd = memfd_create("kerf-presence", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0)
        return NULL;
    /* Sealed, so that the worker cannot take the page from under the server. */
    bool is_ready = !ftruncate(*fd, sizeof(struct presence)) &&
                    !fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    struct presence *presence = is_ready ? presence_map(*fd) : NULL;
    if (!presence)
        close(*fd);
    return presence;
}

struct presence *presence_map(int fd)
{
    void *page = mmap(NULL, sizeof(struct presence), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return page == MAP_FAILED ? NULL : page;
}

void presence_unmap(struct presence *presence)
{
    munmap(presence, sizeof *presence);
}

void presence_store(_Atomic char *shared, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        atomic_store_explicit(&shared[i], ((const char *)bytes)[i], memory_order_relaxed);
}

void presence_load(void *bytes, const _Atomic char *shared, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)bytes)[i] = atomic_load_explicit(&shared[i], memory_order_relaxed);
}

void presence_read_introduction(const struct presence *presence, struct introduction *introduction)
{
    char bytes[sizeof *introduction];
    presence_load(bytes, presence->introduction, sizeof bytes);
    introduction_decode(introduction, bytes, sizeof bytes);
}

const char *presence_state_text(uint32_t state)
{
    static const char *const texts[] = {"connected", "silent", "disconnected"};
    return state < ARRAY_SIZE(texts) ? texts[state] : "unknown";
}

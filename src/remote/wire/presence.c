#include "remote/wire/presence.h"

#include <sys/mman.h>

#include "remote/wire/shared_page.h"

struct presence *presence_create(int *fd)
{
    return shared_page_create("kerf-presence", sizeof(struct presence), fd);
}

struct presence *presence_map(int fd)
{
    return shared_page_map(fd, sizeof(struct presence));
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

#include "remote/wire/host_budget.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/saturate.h"

struct host_budget *host_budget_create(int *fd)
{
    *fd = memfd_create("kerf-host-budget", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0)
        return NULL;
    /* Sealed, so that no worker can take the pages from under the server. */
    bool is_ready = !ftruncate(*fd, sizeof(struct host_budget)) &&
                    !fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    struct host_budget *budget = is_ready ? host_budget_map(*fd) : NULL;
    if (!budget)
        close(*fd);
    return budget;
}

struct host_budget *host_budget_map(int fd)
{
    void *pages = mmap(NULL, sizeof(struct host_budget), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

uint64_t host_budget_report(struct host_budget *budget, unsigned slot, uint64_t bytes)
{
    uint64_t total = 0;
    budget->held[slot] = bytes;
    for (size_t i = min_u64(budget->slots_used, HOST_BUDGET_SLOTS); i--;)
        total = size_add(total, budget->held[i]);
    budget->total = total;
    return total;
}

#include "remote/wire/host_budget.h"

#include "base/macros.h"
#include "base/saturate.h"
#include "remote/wire/shared_page.h"

struct host_budget *host_budget_create(int *fd)
{
    return shared_page_create("kerf-host-budget", sizeof(struct host_budget), fd);
}

struct host_budget *host_budget_map(int fd)
{
    return shared_page_map(fd, sizeof(struct host_budget));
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

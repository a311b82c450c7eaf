#include "remote/server/budgets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/machine.h"
#include "base/size.h"
#include "remote/wire/host_budget.h"

struct budget {
    struct list link;
    char tenant[TENANT_NAME_MAX];
    struct host_budget *shared;
    int fd;
    unsigned members, slots_used;
    bool is_taken[HOST_BUDGET_SLOTS];
};

static uint64_t limit_of(const struct server_options *options, const struct settings *settings)
{
    uint64_t whole = machine_memory();
    if (!settings->host_memory)
        return whole / HOST_MEMORY_PARTS;
    return min_u64(settings_host_memory(settings, whole),
                   settings_host_memory(&options->settings, whole));
}

void budget_revise(const struct budget_seat *seat, const struct server_options *options,
                   const struct settings *settings)
{
    seat->budget->shared->limit = limit_of(options, settings);
}

static struct budget *find_or_add(struct list *budgets, const char *tenant)
{
    list_for_each (budget, budgets, struct budget, link) {
        if (*tenant && strcmp(budget->tenant, tenant) == 0)
            return budget;
    }
    struct budget *budget = calloc(1, sizeof *budget);
    if (!budget || !(budget->shared = host_budget_create(&budget->fd))) {
        free(budget);
        return NULL;
    }
    snprintf(budget->tenant, sizeof budget->tenant, "%s", tenant);
    list_append(budgets, &budget->link);
    return budget;
}

int budget_join(struct list *budgets, struct budget_seat *seat,
                const struct server_options *options, const struct settings *settings,
                struct wire_error *error)
{
    struct budget *budget = find_or_add(budgets, settings->tenant);
    if (!budget)
        return wire_fail(error, -ENOMEM, "the server cannot start a worker: %s", strerror(errno));
    *seat = (struct budget_seat){.budget = budget};
    while (budget->is_taken[seat->slot])
        seat->slot++;
    budget->is_taken[seat->slot] = true;
    budget->members++;
    budget->shared->slots_used = budget->slots_used = max_u64(budget->slots_used, seat->slot + 1);

    uint64_t limit = limit_of(options, settings);
    budget->shared->limit = limit;
    if (host_budget_report(budget->shared, seat->slot, 0) < limit)
        return 0;
    budget_leave(seat);
    return wire_fail(error, -EBUSY, "the tenant's clients hold all of its host-memory, %s",
                     size_format(limit, (char[SIZE_TEXT_MAX]){0}));
}

void budget_leave(struct budget_seat *seat)
{
    struct budget *budget = seat->budget;
    host_budget_report(budget->shared, seat->slot, 0);
    budget->is_taken[seat->slot] = false;
    seat->budget = NULL;
    if (--budget->members)
        return;
    list_remove(&budget->link);
    munmap(budget->shared, sizeof *budget->shared);
    close(budget->fd);
    free(budget);
}

/* Where tenants together fill the machine, the kernel then ends a worker and not the server. */
static void be_killed_first(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    (void)!write(fd, "1000", strlen("1000"));
    close(fd);
}

int budget_pass_on(const struct budget_seat *seat)
{
    char text[32];
    be_killed_first();
    snprintf(text, sizeof text, "%d:%u", seat->budget->fd, seat->slot);
    return fcntl(seat->budget->fd, F_SETFD, 0) ? -1 : setenv(HOST_BUDGET_VARIABLE, text, 1);
}

#include "cli/survey.h"

#include <stdlib.h>

#include "cli/top.h"

/* A ledger's process ids come from the kernel's locks, so a worker cannot pose as another. */
static struct client_entry *client_of(const struct survey *survey, int worker)
{
    for (size_t i = 0; i < survey->count; i++)
        if (survey->clients[i].worker == worker)
            return &survey->clients[i].entry;
    return NULL;
}

static const char *tenant_of(const struct survey *survey)
{
    return *survey->tenant ? survey->tenant : NULL;
}

/* Where the server runs inside a tenant, both ledgers count the same memory. */
static void add_holding(struct client_entry *client, const char *uuid, uint64_t memory)
{
    for (size_t i = 0; i < client->holding_count; i++)
        if (strcmp(client->holdings[i].uuid, uuid) == 0)
            return;
    if (client->holding_count == CLIENT_HOLDINGS_MAX)
        return;
    struct client_holding *holding = &client->holdings[client->holding_count++];
    snprintf(holding->uuid, sizeof holding->uuid, "%s", uuid);
    holding->memory = memory;
}

void survey_memory(struct survey *survey)
{
    struct top_snapshot snapshot;
    top_take_only(&snapshot, tenant_of(survey), 0);
    for (size_t t = 0; t < snapshot.tenant_count; t++) {
        for (size_t d = 0; d < snapshot.tenants[t].device_count; d++) {
            const struct top_device *device = &snapshot.tenants[t].devices[d];
            for (size_t p = 0; p < device->process_count; p++) {
                struct client_entry *client = client_of(survey, device->processes[p].pid);
                if (client)
                    add_holding(client, device->uuid, device->processes[p].memory);
            }
        }
    }
    top_free(&snapshot);
}

/* Shows each worker as its client, and leaves other processes out. Returns how many it kept. */
static size_t show_as_clients(const struct survey *survey, struct top_device *device)
{
    size_t kept = 0;
    for (size_t i = 0; i < device->process_count; i++) {
        struct top_process process = device->processes[i];
        const struct client_entry *client = client_of(survey, process.pid);
        if (!client || (client->introduction.flags & INTRODUCTION_MONITOR))
            continue;
        const char *command = client->introduction.command, *end = strchrnul(command, ' ');
        const char *slash = memrchr(command, '/', end - command),
                   *name = slash ? slash + 1 : command;
        snprintf(process.command, sizeof process.command, "%.*s", (int)(end - name), name);
        process.pid = (int)min_u64(client->introduction.pid, INT32_MAX);
        process.client = client->number;
        device->processes[kept++] = process;
    }
    return device->process_count = kept;
}

bool survey_top(const struct survey *survey, FILE *json)
{
    struct top_snapshot snapshot;
    top_take_measured(&snapshot, tenant_of(survey));
    /* The workers' user may also run programs that have nothing to do with this server. */
    size_t kept = 0;
    for (size_t t = 0; t < snapshot.tenant_count; t++) {
        struct top_tenant tenant = snapshot.tenants[t];
        size_t clients = 0;
        for (size_t d = 0; d < tenant.device_count; d++)
            clients += show_as_clients(survey, &tenant.devices[d]);
        if (clients || tenant_of(survey))
            snapshot.tenants[kept++] = tenant;
        else
            top_free_tenant(&tenant);
    }
    snapshot.tenant_count = kept;
    bool printed = top_print_json(json, &snapshot);
    top_free(&snapshot);
    return printed;
}

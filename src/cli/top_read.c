/* A server's snapshot, from its JSON. A member that is missing or out of range is taken as 0. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cli/top.h"

/* A tenant takes kilobytes here and three bytes there. A server has no more clients than this. */
#define TENANTS_MAX UINT16_MAX
/* Small enough to be scaled and converted. */
#define REAL_MAX 1e10

#define READ_TEXT(to, object, name) read_text(to, sizeof(to), json_object_get(object, name))

static void read_text(char *to, size_t size, const json_t *value)
{
    snprintf(to, size, "%s", json_is_string(value) ? json_string_value(value) : "");
}

static uint64_t count(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    json_int_t number = json_integer_value(value);
    return json_is_null(value) ? UNLIMITED : number < 0 ? 0 : (uint64_t)number;
}

static double real(const json_t *object, const char *name)
{
    double number = json_number_value(json_object_get(object, name));
    return number >= 0 && number <= REAL_MAX ? number : 0;
}

static uint64_t scaled(const json_t *object, const char *name, uint64_t unit)
{
    return (uint64_t)(real(object, name) * (double)unit + 0.5);
}

static uint64_t amount(const json_t *object, const char *name)
{
    return amount_or_unlimited(scaled(object, name, SETTING_ONE));
}

static bool read_device(struct top_device *device, const json_t *from)
{
    const json_t *memory = json_object_get(from, "memory");
    const json_t *compute = json_object_get(from, "compute");
    const json_t *processes = json_object_get(from, "processes");
    uint64_t index = count(from, "index");
    *device = (struct top_device){
        .index = index > INT32_MAX ? -1 : (int)index,
        .total = count(memory, "total"),
        .used = count(memory, "used"),
        .resident = count(memory, "resident"),
        .swapped = count(memory, "swapped"),
        .fixed = count(memory, "fixed"),
        .peak = count(memory, "peak"),
        .memory_limit = count(memory, "limit"),
        .denials = count(memory, "denials"),
        .compute_limit = amount(compute, "limit"),
        .busy_ns = scaled(compute, "busy_seconds", NS_PER_S),
        .waited_ns = scaled(compute, "waited_seconds", NS_PER_S),
        .busy = real(compute, "percent") / 100,
        .processes = calloc(json_array_size(processes) + 1, sizeof *device->processes),
    };
    READ_TEXT(device->uuid, from, "uuid");
    while (device->processes && device->process_count < json_array_size(processes)) {
        const json_t *row = json_array_get(processes, device->process_count);
        struct top_process *process = &device->processes[device->process_count++];
        process->pid = (int)min_u64(count(row, "pid"), INT32_MAX);
        process->client = count(row, "client");
        process->memory = count(row, "memory");
        process->busy_ns = scaled(row, "busy_seconds", NS_PER_S);
        READ_TEXT(process->command, row, "command");
    }
    return device->processes;
}

static void read_swap(struct top_tenant *tenant, const json_t *from)
{
    const char *state = json_string_value(json_object_get(from, "state"));
    for (int known = TOP_RUNNING; state && known < TOP_STATES; known++)
        if (strcmp(state, top_state_names[known]) == 0)
            tenant->state = known;
    bool swaps = tenant->state != TOP_FIXED;
    tenant->idle_ns = swaps ? scaled(from, "idle_seconds", NS_PER_S) : UNLIMITED;
    tenant->moving_ns = swaps ? scaled(from, "moving_seconds", NS_PER_S) : UNLIMITED;
    for (size_t i = 0; !swaps && i < tenant->device_count; i++)
        tenant->devices[i].resident = tenant->devices[i].swapped = tenant->devices[i].fixed =
            UNLIMITED;
}

static bool read_tenant(struct top_tenant *tenant, const json_t *from)
{
    const json_t *launches = json_object_get(from, "launches");
    const json_t *settings = json_object_get(from, "settings");
    const json_t *devices = json_object_get(from, "devices");
    READ_TEXT(tenant->name, from, "name");
    READ_TEXT(tenant->enclosing, from, "inside");
    READ_TEXT(tenant->user, from, "user");
    for (int id = 0; id < SETTING_COUNT; id++) {
        const char *text = json_string_value(json_object_get(settings, setting_table[id].name));
        struct problem ignored;
        if (text && top_has_setting(id))
            settings_set_flag(&tenant->settings, id, text, &ignored);
    }
    tenant->tokens =
        json_is_number(json_object_get(launches, "tokens")) ? real(launches, "tokens") : -1;
    tenant->rate = amount(launches, "rate");
    tenant->launch_denials = count(launches, "denials");
    tenant->launch_waited_ns = scaled(launches, "waited_seconds", NS_PER_S);
    bool whole = json_is_array(devices) && json_array_size(devices) <= LEDGER_DEVICES;
    for (size_t i = 0; whole && i < json_array_size(devices); i++)
        whole = read_device(&tenant->devices[tenant->device_count++], json_array_get(devices, i));
    read_swap(tenant, json_object_get(from, "swap"));
    return whole;
}

static bool read_snapshot(struct top_snapshot *snapshot, const json_t *from)
{
    const json_t *tenants = json_object_get(from, "tenants");
    const json_t *problems = json_object_get(from, "problems");
    if (!json_is_array(tenants) || json_array_size(tenants) > TENANTS_MAX ||
        json_array_size(problems) > TENANTS_MAX)
        return false;
    snapshot->tenants = calloc(json_array_size(tenants) + 1, sizeof *snapshot->tenants);
    snapshot->problems = calloc(json_array_size(problems) + 1, sizeof *snapshot->problems);
    bool whole = snapshot->tenants && snapshot->problems;
    for (size_t i = 0; whole && i < json_array_size(tenants); i++)
        whole =
            read_tenant(&snapshot->tenants[snapshot->tenant_count++], json_array_get(tenants, i));
    for (size_t i = 0; whole && i < json_array_size(problems); i++) {
        struct problem *problem = &snapshot->problems[snapshot->problem_count++];
        read_text(problem->text, sizeof problem->text, json_array_get(problems, i));
    }
    return whole;
}

bool top_read_json(struct top_snapshot *snapshot, const void *bytes, size_t size)
{
    json_t *all = size ? json_loadb(bytes, size, 0, NULL) : NULL;
    *snapshot = (struct top_snapshot){0};
    bool whole = read_snapshot(snapshot, all);
    json_decref(all);
    if (!whole)
        top_free(snapshot);
    return whole;
}

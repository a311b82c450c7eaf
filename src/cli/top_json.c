/* The snapshot for scripts. A limit that is not set is null. */
#include <jansson.h>
#include <string.h>

#include "base/clock.h"
#include "cli/top.h"

#define JSON_VERSION 1

json_t *top_json_text(const char *text)
{
    char shown[TOP_PRINTABLE_MAX];
    /* JSON has no need to escape DEL, so Jansson would write it as it is. */
    json_t *value = strchr(text, 0x7f) ? NULL : json_string(text);
    return value ? value : json_string(top_printable(text, shown));
}

static json_t *count(uint64_t value)
{
    return value == UNLIMITED ? json_null() : json_integer((json_int_t)min_u64(value, INT64_MAX));
}

static json_t *amount(uint64_t value)
{
    return amount_or_unlimited(value) == UNLIMITED ? json_null()
                                                   : json_real((double)value / SETTING_ONE);
}

static double seconds(uint64_t ns)
{
    return (double)ns / (double)NS_PER_S;
}

static json_t *describe_device(const struct top_device *device)
{
    json_t *processes = json_array();
    for (size_t i = 0; i < device->process_count; i++) {
        const struct top_process *process = &device->processes[i];
        json_t *row = json_pack("{si so so sf}", "pid", process->pid, "command",
                                top_json_text(process->command), "memory", count(process->memory),
                                "busy_seconds", seconds(process->busy_ns));
        if (process->client)
            json_object_set_new(row, "client", count(process->client));
        json_array_append_new(processes, row);
    }
    json_t *memory = json_pack("{so so so so so so so so}", "used", count(device->used), "resident",
                               count(device->resident), "swapped", count(device->swapped), "fixed",
                               count(device->fixed), "peak", count(device->peak), "limit",
                               count(device->memory_limit), "total", count(device->total),
                               "denials", count(device->denials));
    json_t *compute = json_pack(
        "{sf so sf sf}", "percent", device->busy * 100, "limit", amount(device->compute_limit),
        "busy_seconds", seconds(device->busy_ns), "waited_seconds", seconds(device->waited_ns));
    return json_pack("{so so so so so}", "index",
                     device->index < 0 ? json_null() : json_integer(device->index), "uuid",
                     top_json_text(device->uuid), "memory", memory, "compute", compute, "processes",
                     processes);
}

static json_t *describe_tenant(const struct top_tenant *tenant)
{
    const struct limits *limits = &tenant->settings.limits;
    json_t *devices = json_array(), *settings = json_object();
    for (size_t i = 0; i < tenant->device_count; i++)
        json_array_append_new(devices, describe_device(&tenant->devices[i]));
    for (int id = 0; id < SETTING_COUNT; id++) {
        char value[SETTING_TEXT_MAX];
        if (top_has_setting(id) && settings_format(&tenant->settings, id, value))
            json_object_set_new(settings, setting_table[id].name, top_json_text(value));
    }
    json_t *launches = json_pack(
        "{so so so so sf}", "rate", amount(tenant->rate), "burst", amount(limits_burst(limits)),
        "tokens", tenant->tokens < 0 ? json_null() : json_real(tenant->tokens), "denials",
        count(tenant->launch_denials), "waited_seconds", seconds(tenant->launch_waited_ns));
    json_t *swap =
        tenant->state == TOP_FIXED
            ? json_null()
            : json_pack("{ss sf sf}", "state", top_state_names[tenant->state], "idle_seconds",
                        seconds(tenant->idle_ns), "moving_seconds", seconds(tenant->moving_ns));
    return json_pack("{so so so so so so so}", "name", top_json_text(tenant->name), "user",
                     top_json_text(tenant->user), "inside",
                     tenant->enclosing[0] ? top_json_text(tenant->enclosing) : json_null(),
                     "settings", settings, "launches", launches, "swap", swap, "devices", devices);
}

bool top_print_json(FILE *out, const struct top_snapshot *snapshot)
{
    json_t *tenants = json_array(), *problems = json_array();
    for (size_t i = 0; i < snapshot->tenant_count; i++)
        json_array_append_new(tenants, describe_tenant(&snapshot->tenants[i]));
    for (size_t i = 0; i < snapshot->problem_count; i++)
        json_array_append_new(problems, top_json_text(snapshot->problems[i].text));
    json_t *all =
        json_pack("{si so so}", "version", JSON_VERSION, "tenants", tenants, "problems", problems);
    bool printed = all && json_dumpf(all, out, JSON_REAL_PRECISION(10) | JSON_ENSURE_ASCII) == 0;
    json_decref(all);
    fputc('\n', out);
    return printed;
}

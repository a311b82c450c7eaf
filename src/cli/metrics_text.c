#include <inttypes.h>
#include <stddef.h>

#include "base/clock.h"
#include "cli/metrics.h"

#define WHOLE 1
#define PER_CENT (100 * SETTING_ONE)

/* A metric is a 64-bit field, over a divisor. A limit that is not set has no sample. */
struct metric {
    const char *name, *type;
    size_t offset;
    uint64_t divisor;
    const char *help;
};

#define OF_DEVICE(field) offsetof(struct top_device, field)
#define OF_TENANT(field) offsetof(struct top_tenant, field)
#define OF_SERVER(field) offsetof(struct traffic, field)

static const struct metric device_metrics[] = {
    {"memory_used_bytes", "gauge", OF_DEVICE(used), WHOLE, "Device memory that the tenant holds."},
    {"memory_resident_bytes", "gauge", OF_DEVICE(resident), WHOLE,
     "The part of that which is on the device, for a tenant that swaps."},
    {"memory_swapped_bytes", "gauge", OF_DEVICE(swapped), WHOLE, "The part that is not."},
    {"memory_fixed_bytes", "gauge", OF_DEVICE(fixed), WHOLE, "The part that cannot leave."},
    {"memory_peak_bytes", "gauge", OF_DEVICE(peak), WHOLE, "The most that it has held at once."},
    {"memory_limit_bytes", "gauge", OF_DEVICE(memory_limit), WHOLE, "Its memory limit."},
    {"memory_denials_total", "counter", OF_DEVICE(denials), WHOLE,
     "Allocations that were refused."},
    {"device_seconds_total", "counter", OF_DEVICE(busy_ns), NS_PER_S,
     "Device time that the tenant has used while it was measured."},
    {"compute_limit_ratio", "gauge", OF_DEVICE(compute_limit), PER_CENT,
     "The most device time that it may use, from 0 to 1."},
    {"compute_wait_seconds_total", "counter", OF_DEVICE(waited_ns), NS_PER_S,
     "Time that its launches have waited for device time, summed over threads."},
    {"processes", "gauge", OF_DEVICE(process_count), WHOLE, "Its processes that use the device."},
};

static const struct metric tenant_metrics[] = {
    {"launch_limit_per_second", "gauge", OF_TENANT(rate), SETTING_ONE,
     "The most launches a second that the tenant may make."},
    {"launch_denials_total", "counter", OF_TENANT(launch_denials), WHOLE,
     "Launches that were denied for want of a token."},
    {"launch_wait_seconds_total", "counter", OF_TENANT(launch_waited_ns), NS_PER_S,
     "Time that launches have waited for a token, summed over threads."},
    {"idle_seconds", "gauge", OF_TENANT(idle_ns), NS_PER_S,
     "Time since the last work of a tenant that swaps."},
    {"swap_seconds_total", "counter", OF_TENANT(moving_ns), NS_PER_S,
     "Time that its memory has taken to leave and return, summed over processes."},
};

static const struct metric server_metrics[] = {
    {"server_clients", "gauge", OF_SERVER(clients), WHOLE, "Clients that have a worker now."},
    {"server_sessions_total", "counter", OF_SERVER(sessions), WHOLE, "Clients that were admitted."},
    {"server_refusals_total", "counter", OF_SERVER(refusals), WHOLE, "Clients that were refused."},
    {"server_resumes_total", "counter", OF_SERVER(resumes), WHOLE,
     "Sessions that went on after a broken connection."},
    {"server_round_trips_total", "counter", OF_SERVER(round_trips), WHOLE,
     "Requests that were answered."},
    {"server_received_bytes_total", "counter", OF_SERVER(bytes_received), WHOLE,
     "Bytes from clients."},
    {"server_sent_bytes_total", "counter", OF_SERVER(bytes_sent), WHOLE, "Bytes to clients."},
};

static void put_heading(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP kerf_%s %s\n# TYPE kerf_%s %s\n", name, help, name, type);
}

static void put_label(FILE *out, const char *opening, const char *text)
{
    char shown[TOP_PRINTABLE_MAX];
    fprintf(out, "%s=\"", opening);
    for (const char *next = top_printable(text, shown); *next; next++) {
        if (*next == '\\' || *next == '"')
            fputc('\\', out);
        fputc(*next, out);
    }
    fputc('"', out);
}

/* It leaves the braces open. */
static void put_tenant_labels(FILE *out, const struct top_tenant *tenant)
{
    put_label(out, "{tenant", tenant->name);
    put_label(out, ",user", tenant->user);
    if (tenant->enclosing[0])
        put_label(out, ",inside", tenant->enclosing);
}

/* `tenant` and `device` give the labels, and may be NULL. */
static void put_sample(FILE *out, const struct metric *metric, const void *source,
                       const struct top_tenant *tenant, const struct top_device *device)
{
    uint64_t value = *(const _Atomic uint64_t *)((const char *)source + metric->offset);
    if (value == UNLIMITED)
        return;
    fprintf(out, "kerf_%s", metric->name);
    if (tenant) {
        put_tenant_labels(out, tenant);
        if (device && device->index >= 0)
            fprintf(out, ",device=\"%d\"", device->index);
        if (device)
            put_label(out, ",uuid", device->uuid);
        fputc('}', out);
    }
    if (metric->divisor == WHOLE)
        fprintf(out, " %" PRIu64 "\n", value);
    else
        fprintf(out, " %.15g\n", (double)value / (double)metric->divisor);
}

static void put_tenants(FILE *out, const struct top_snapshot *snapshot, const struct metric *metric,
                        bool by_device)
{
    put_heading(out, metric->name, metric->type, metric->help);
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct top_tenant *tenant = &snapshot->tenants[i];
        if (!by_device)
            put_sample(out, metric, tenant, tenant, NULL);
        for (size_t k = 0; by_device && k < tenant->device_count; k++)
            put_sample(out, metric, &tenant->devices[k], tenant, &tenant->devices[k]);
    }
}

static void put_states(FILE *out, const struct top_snapshot *snapshot)
{
    put_heading(out, "swap_state", "gauge",
                "1 for the state that a tenant which swaps is in, else 0.");
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct top_tenant *tenant = &snapshot->tenants[i];
        for (unsigned state = TOP_RUNNING; tenant->state != TOP_FIXED && state < TOP_STATES;
             state++) {
            fputs("kerf_swap_state", out);
            put_tenant_labels(out, tenant);
            fprintf(out, ",state=\"%s\"} %d\n", top_state_names[state], state == tenant->state);
        }
    }
}

void metrics_print(FILE *out, const struct top_snapshot *snapshot, const struct traffic *traffic)
{
    put_heading(out, "tenants", "gauge", "Tenants that are running.");
    fprintf(out, "kerf_tenants %zu\n", snapshot->tenant_count);
    put_heading(out, "unreadable_ledgers", "gauge",
                "Ledgers that are damaged or cannot be opened.");
    fprintf(out, "kerf_unreadable_ledgers %zu\n", snapshot->problem_count);
    for (size_t i = 0; i < ARRAY_SIZE(device_metrics); i++)
        put_tenants(out, snapshot, &device_metrics[i], true);
    for (size_t i = 0; i < ARRAY_SIZE(tenant_metrics); i++)
        put_tenants(out, snapshot, &tenant_metrics[i], false);
    put_states(out, snapshot);
    for (size_t i = 0; traffic && i < ARRAY_SIZE(server_metrics); i++) {
        const struct metric *metric = &server_metrics[i];
        put_heading(out, metric->name, metric->type, metric->help);
        put_sample(out, metric, traffic, NULL, NULL);
    }
}

/* Arithmetic on limits: what applies to a device, and what a ceiling leaves. */
#include "share/settings/values.h"

static bool is_limit(uint64_t value)
{
    return value && value != UNLIMITED;
}

bool limits_any(const struct limits *limits)
{
    return is_limit(limits->value[SETTING_RATE]) || is_limit(limits->value[SETTING_WEIGHT]) ||
           limits_memory(limits, ANY_DEVICE, GIB) != UNLIMITED ||
           limits_compute(limits, ANY_DEVICE) != UNLIMITED;
}

/* The lower of two values, either of which may be unset. */
static uint64_t lower(enum setting_id id, uint64_t a, uint64_t b)
{
    if (!a || !b)
        return a | b;
    if (id != SETTING_MEMORY)
        return min_u64(a, b);
    return (min_u64(a, b) & ~MEMORY_NO_SHARE) | min_u64(a & MEMORY_NO_SHARE, b & MEMORY_NO_SHARE);
}

static uint64_t device_value(const struct limits *limits, enum setting_id id, int index)
{
    uint64_t value = limits->value[id];
    if (index >= SETTINGS_DEVICES)
        return value;
    if (index >= 0)
        return limits->by_device[id][index] ? limits->by_device[id][index] : value;
    for (int device = 0; device < SETTINGS_DEVICES; device++)
        value = lower(id, value, limits->by_device[id][device]);
    return value;
}

uint64_t limits_memory(const struct limits *limits, int index, uint64_t device_bytes)
{
    uint64_t value = amount_or_unlimited(device_value(limits, SETTING_MEMORY, index));
    uint64_t bytes = value >> MEMORY_SHARE_BITS, share = value & MEMORY_NO_SHARE;
    if (bytes == MEMORY_NO_BYTES)
        bytes = UNLIMITED;
    if (share != MEMORY_NO_SHARE)
        bytes = min_u64(bytes, (uint64_t)((unsigned __int128)device_bytes * share / MEMORY_WHOLE));
    return bytes;
}

uint64_t settings_host_memory(const struct settings *settings, uint64_t host_bytes)
{
    struct limits limits = {.value[SETTING_MEMORY] = settings->host_memory};
    return limits_memory(&limits, ANY_DEVICE, host_bytes);
}

bool settings_swaps(const struct settings *settings)
{
    return settings->swap ? settings->swap == TOGGLE_ON : is_limit(settings->idle);
}

void settings_tighten_swap(struct settings *settings, const struct settings *ceiling)
{
    if (ceiling->swap || settings_swaps(ceiling))
        settings->swap = settings_swaps(ceiling) ? TOGGLE_ON : TOGGLE_OFF;
    settings->idle = lower(SETTING_IDLE, settings->idle, ceiling->idle);
}

void settings_tighten_host(struct settings *settings, const struct settings *ceiling)
{
    settings->host_memory = lower(SETTING_MEMORY, settings->host_memory, ceiling->host_memory);
    settings_tighten_swap(settings, ceiling);
}

uint64_t limits_compute(const struct limits *limits, int index)
{
    return amount_or_unlimited(device_value(limits, SETTING_COMPUTE, index));
}

uint64_t limits_burst(const struct limits *limits)
{
    uint64_t rate = limits->value[SETTING_RATE], burst = limits->value[SETTING_BURST];
    if (!is_limit(rate))
        return UNLIMITED;
    return max_u64(is_limit(burst) ? burst : rate, SETTING_ONE);
}

static void tighten_bucket(struct limits *limits, const struct limits *ceiling)
{
    uint64_t *value = limits->value;
    uint64_t most = is_limit(ceiling->value[SETTING_RATE])
                        ? limits_burst(ceiling)
                        : amount_or_unlimited(ceiling->value[SETTING_BURST]);
    value[SETTING_RATE] = lower(SETTING_RATE, value[SETTING_RATE], ceiling->value[SETTING_RATE]);
    if (most == UNLIMITED)
        return;
    /* Under the ceiling's own rate, the ceiling's size is the default. */
    if (!is_limit(value[SETTING_BURST]) && value[SETTING_RATE] == ceiling->value[SETTING_RATE])
        value[SETTING_BURST] = most;
    else if (limits_burst(limits) > most)
        value[SETTING_BURST] = lower(SETTING_BURST, value[SETTING_BURST], most);
}

static void tighten_switches(struct limits *limits, const struct limits *ceiling)
{
    uint64_t *value = limits->value;
    for (int id = SETTINGS_AMOUNTS; id < SETTINGS_SHARED; id++)
        if (!value[id])
            value[id] = ceiling->value[id];
    if (ceiling->value[SETTING_COUNT_OVERHEAD] == TOGGLE_ON)
        value[SETTING_COUNT_OVERHEAD] = TOGGLE_ON;
    uint64_t pass = ceiling->value[SETTING_PREFILL_PASS];
    bool forbidden = pass ? pass == TOGGLE_OFF : is_limit(ceiling->value[SETTING_RATE]);
    if (forbidden && value[SETTING_PREFILL_PASS])
        value[SETTING_PREFILL_PASS] = TOGGLE_OFF;
}

void limits_tighten(struct limits *limits, const struct limits *ceiling)
{
    uint64_t *value = limits->value;
    for (int id = 0; id < SETTINGS_BY_DEVICE; id++) {
        for (int device = 0; device < SETTINGS_DEVICES; device++)
            if (limits->by_device[id][device] || ceiling->by_device[id][device])
                limits->by_device[id][device] =
                    lower(id, device_value(limits, id, device), device_value(ceiling, id, device));
        value[id] = lower(id, value[id], ceiling->value[id]);
    }
    value[SETTING_WEIGHT] =
        lower(SETTING_WEIGHT, value[SETTING_WEIGHT], ceiling->value[SETTING_WEIGHT]);
    tighten_bucket(limits, ceiling);
    tighten_switches(limits, ceiling);
}

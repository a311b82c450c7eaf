/* Settings as variables: ours, HAMi's and the older ones. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "share/settings/values.h"

#define VARIABLE_NAME_MAX 64
#define POLICY_VARIABLE "GPU_CORE_UTILIZATION_POLICY"

static const struct alias {
    const char *variable;
    value_parser *parse; /* NULL for the setting's own */
    enum setting_id id;
    bool hami_limit; /* these also take a device's index */
} aliases[] = {
    {"CUDA_MEM_QUOTA_MB", value_parse_mebibytes, SETTING_MEMORY, false},
    {"CUDA_CORE_RATE", NULL, SETTING_RATE, false},
    {"CUDA_CORE_CAPACITY", NULL, SETTING_BURST, false},
    {"CUDA_DEVICE_MEMORY_LIMIT", NULL, SETTING_MEMORY, true},
    {"CUDA_DEVICE_SM_LIMIT", NULL, SETTING_COMPUTE, true},
    {"CUDA_DEVICE_MEMORY_SHARED_CACHE", NULL, SETTING_TENANT, false},
    {"LIBCUDA_LOG_LEVEL", value_parse_hami_log, SETTING_LOG, false},
};

const char *environment_get(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}

/* Whether `name` is `base`, or with `indexed` also `base`_N. */
static bool matches(const char *name, const char *base, bool indexed, int *device)
{
    const char *rest = skip_name(name, base);
    *device = ANY_DEVICE;
    if (!rest || !*rest)
        return rest != NULL;
    const char *digits = skip_name(rest, "_");
    if (!indexed || !digits || !*digits || digits[strspn(digits, "0123456789")])
        return false;
    *device = (int)min_u64(strtoul(digits, NULL, 10), SETTINGS_DEVICES);
    return true;
}

static int add(struct settings *settings, enum setting_id id, int device, value_parser *parse,
               const char *name, const char *text, struct problem *problem)
{
    if (device >= SETTINGS_DEVICES)
        return problem_set(problem, -EINVAL, "%.64s: only devices 0 to %d can have their own limit",
                           name, SETTINGS_DEVICES - 1);
    /* An empty limit is more likely a script's mistake than a wish for no limit. */
    if (!*text && id >= SETTINGS_AMOUNTS && id != SETTING_HOST_MEMORY && id != SETTING_IDLE)
        return 0;
    return settings_assign(settings, id, device, parse, name, text, problem);
}

static int add_alias(struct settings *settings, const struct alias *alias, int device,
                     const char *name, const char *text, struct problem *problem)
{
    uint64_t *memory = &settings->limits.value[SETTING_MEMORY], before = *memory;
    int error = add(settings, alias->id, device, alias->parse, name, text, problem);
    /* Two compatible variables set memory, and neither beats the other. */
    if (before)
        *memory = min_u64(*memory, before);
    settings->hami_limits |= alias->hami_limit;
    settings->older_rate |= alias->id == SETTING_RATE;
    return error;
}

static int add_policy(struct gathering *gathering, const char *text, struct problem *problem)
{
    gathering->compute_disabled = same_name(text, "disable");
    if (gathering->compute_disabled || !*text || same_name(text, "default") ||
        same_name(text, "force"))
        return 0;
    return problem_set(
        problem, -EINVAL,
        POLICY_VARIABLE ": cannot read \"%.200s\": expected default, force or disable", text);
}

int gathering_add(struct gathering *gathering, const char *name, const char *text, bool keys,
                  struct problem *problem)
{
    int device;
    for (int id = 0; id < SETTING_COUNT; id++) {
        bool indexed = id < SETTINGS_BY_DEVICE;
        if (matches(name, setting_table[id].variable, indexed, &device) ||
            (keys && matches(name, setting_table[id].name, indexed, &device)))
            return add(&gathering->own, id, device, NULL, name, text, problem);
    }
    for (const struct alias *alias = aliases; alias < aliases + ARRAY_SIZE(aliases); alias++)
        if (matches(name, alias->variable, alias->hami_limit, &device))
            return add_alias(&gathering->compatible, alias, device, name, text, problem);
    return same_name(name, POLICY_VARIABLE) ? add_policy(gathering, text, problem) : -ENOKEY;
}

void gathering_finish(struct gathering *gathering, struct settings *settings)
{
    struct limits *compatible = &gathering->compatible.limits;
    if (gathering->compute_disabled) {
        compatible->value[SETTING_COMPUTE] = 0;
        memset(compatible->by_device[SETTING_COMPUTE], 0, sizeof compatible->by_device[0]);
    }
    settings_overlay(settings, &gathering->compatible);
    settings_overlay(settings, &gathering->own);
}

/* Splits an entry of the environment. NULL where it cannot be one of ours. */
static const char *split_variable(const char *entry, char name[VARIABLE_NAME_MAX])
{
    size_t length = strspn(entry, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (entry[length] != '=' || length >= VARIABLE_NAME_MAX)
        return NULL;
    memcpy(name, entry, length);
    name[length] = '\0';
    return entry + length + 1;
}

int settings_read_environment(struct settings *settings, char *const *environment,
                              struct problem *problem)
{
    struct gathering gathering = {0};
    for (; environment && *environment; environment++) {
        char name[VARIABLE_NAME_MAX];
        const char *text = split_variable(*environment, name);
        int error = text ? gathering_add(&gathering, name, text, false, problem) : 0;
        if (error && error != -ENOKEY)
            return error;
    }
    gathering_finish(&gathering, settings);
    return 0;
}

static int remove_by_device(enum setting_id id, const bool *present, variable_sink *sink,
                            void *context)
{
    int error = 0;
    for (int device = 0; device < SETTINGS_DEVICES && !error; device++) {
        char name[VARIABLE_NAME_MAX];
        snprintf(name, sizeof name, "%s_%d", setting_table[id].variable, device);
        error = present[device] ? sink(context, name, NULL) : 0;
    }
    return error;
}

int settings_export(const struct settings *settings, char *const *environment, variable_sink *sink,
                    void *context)
{
    /* Look first: the sink may change the environment. */
    bool beaten[SETTINGS_BY_DEVICE][SETTINGS_DEVICES] = {0};
    for (; environment && *environment; environment++) {
        char name[VARIABLE_NAME_MAX];
        int device;
        for (int id = 0; id < SETTINGS_BY_DEVICE && split_variable(*environment, name); id++)
            if (matches(name, setting_table[id].variable, true, &device) && device >= 0 &&
                device < SETTINGS_DEVICES)
                beaten[id][device] =
                    settings->limits.value[id] || settings->limits.by_device[id][device];
    }
    int error = 0;
    for (int id = 0; id < SETTING_COUNT && !error; id++) {
        char text[SETTING_TEXT_MAX];
        if (settings_format(settings, id, text))
            error = sink(context, setting_table[id].variable, text);
        if (!error && id < SETTINGS_BY_DEVICE)
            error = remove_by_device(id, beaten[id], sink, context);
    }
    return error;
}

#include "share/settings/settings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "share/settings/values.h"

const struct setting setting_table[SETTING_COUNT] = {
    [SETTING_MEMORY] = {"memory", "KERF_MEMORY", "SIZE",
                        "most device memory: 4G, 25%, or by device 0=4G,1=2G",
                        "a size such as 512M, 4Gi or 25%, or 0 for no limit"},
    [SETTING_COMPUTE] = {"compute", "KERF_COMPUTE", "PERCENT",
                         "most device time: 30, or by device 0=30,1=50",
                         "a per cent from 0 to 100, such as 30"},
    [SETTING_RATE] = {"rate", "KERF_RATE", "N", "most kernel launches a second",
                      "launches a second, from 0 (no limit) to 1e9"},
    [SETTING_BURST] = {"burst", "KERF_BURST", "N",
                       "launches that may come at once (default: one second's worth)",
                       "a number of launches, at most 1e9"},
    [SETTING_WEIGHT] = {"weight", "KERF_WEIGHT", "N",
                        "the tenant's part of a device that several want at once",
                        "a number from 0.01 to 10000, or 0 for none"},
    [SETTING_ON_LIMIT] = {"on-limit", "KERF_ON_LIMIT", "wait|deny",
                          "what a launch over the rate does (default: wait)", "wait or deny"},
    [SETTING_DENY_CODE] = {"deny-code", "KERF_DENY_CODE", "CODE",
                           "what a denied launch returns (default: 719)",
                           "a CUDA error code from 1 to 999"},
    [SETTING_PREFILL_PASS] = {"prefill-pass", "KERF_PREFILL_PASS", NULL,
                              "exempt launches of at most 2 blocks of 512 threads or more",
                              "on or off"},
    [SETTING_COUNT_OVERHEAD] = {"count-overhead", "KERF_COUNT_OVERHEAD", NULL,
                                "also charge a process's first context and its code", "on or off"},
    [SETTING_LOG] = {"log", "KERF_LOG", "LEVEL", "off, denials (the default) or calls",
                     "off, denials or calls"},
    [SETTING_TENANT] = {"tenant", "KERF_TENANT", "NAME",
                        "who shares one budget (default: the program and its children)",
                        "a name of 1 to 80 bytes without control characters, or an absolute path"},
    [SETTING_HOST_MEMORY] = {"host-memory", "KERF_HOST_MEMORY", "SIZE",
                             "most host memory for swapping, or on a server: 8G, 25% (the default)",
                             "a size such as 512M, 4Gi or 25%, or 0 for no limit"},
    [SETTING_SWAP] = {"swap", "KERF_SWAP", NULL,
                      "let the tenant's memory leave the device while others need it", "on or off"},
    [SETTING_IDLE] = {"idle", "KERF_IDLE", "SECONDS",
                      "leave the device after that long without work; implies --swap",
                      "seconds from 0.01 to 1e9, or 0 for never"},
};

int setting_find(const char *name)
{
    for (int id = 0; id < SETTING_COUNT; id++)
        if (same_name(name, setting_table[id].name))
            return id;
    return -1;
}

static bool assign_tenant(struct settings *settings, const char *text)
{
    size_t length = strlen(text);
    if (!length || length > (text[0] == '/' ? TENANT_NAME_MAX - 1 : TENANT_WORD_MAX))
        return false;
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' || text[i] == 0x7f)
            return false;
    memcpy(settings->tenant, text, length + 1);
    return true;
}

static char *trim(char *text)
{
    static const char blanks[] = " \t\r\n";
    text += strspn(text, blanks);
    size_t length = strlen(text);
    while (length && strchr(blanks, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

/* "2G,1=1G". At most one part has no device, so that "1,5G" is an error and not 5G. */
static bool assign_list(struct limits *limits, enum setting_id id, value_parser *parse, char *list)
{
    bool general = false;
    while (list) {
        char *text = strsep(&list, ",");
        char *equals = strchr(text, '=');
        uint64_t *value = &limits->value[id];
        if (equals) {
            *equals = '\0';
            char *end, *index = trim(text);
            unsigned long device = strtoul(index, &end, 10);
            if (end == index || *end || device >= SETTINGS_DEVICES)
                return false;
            value = &limits->by_device[id][device];
            text = equals + 1;
        } else if (general) {
            return false;
        }
        general |= !equals;
        if (!parse(trim(text), value))
            return false;
    }
    return true;
}

/* Where the value for all devices is, of any setting but the log and the tenant. */
#define GENERAL(settings, id)                                                                      \
    (*((id) == SETTING_HOST_MEMORY ? &(settings)->host_memory                                      \
       : (id) == SETTING_SWAP      ? &(settings)->swap                                             \
       : (id) == SETTING_IDLE      ? &(settings)->idle                                             \
                                   : &(settings)->limits.value[id]))

static bool assign(struct settings *settings, enum setting_id id, int device, value_parser *parse,
                   const char *text)
{
    char copy[SETTING_TEXT_MAX];
    uint64_t value;
    if (id == SETTING_TENANT)
        return assign_tenant(settings, text);
    if (snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy)
        return false;
    if (id < SETTINGS_BY_DEVICE && device == ANY_DEVICE)
        return assign_list(&settings->limits, id, parse, copy);
    if (!parse(trim(copy), &value))
        return false;
    if (id == SETTING_LOG)
        settings->log = (enum log_level)value;
    else if (id < SETTINGS_BY_DEVICE)
        settings->limits.by_device[id][device] = value;
    else
        GENERAL(settings, id) = value;
    return true;
}

int settings_assign(struct settings *settings, enum setting_id id, int device, value_parser *parse,
                    const char *label, const char *text, struct problem *problem)
{
    struct settings changed = *settings;
    if (!assign(&changed, id, device, parse ? parse : value_parser_of(id), text))
        return problem_set(problem, -EINVAL, "%.64s: cannot read \"%.200s\": expected %s%s", label,
                           text, setting_table[id].expected,
                           id < SETTINGS_BY_DEVICE && strpbrk(text, ",=")
                               ? "; a list is DEVICE=VALUE,... with devices from 0 to 31"
                               : "");
    *settings = changed;
    return 0;
}

int settings_set_flag(struct settings *settings, enum setting_id id, const char *text,
                      struct problem *problem)
{
    char label[32];
    snprintf(label, sizeof label, "--%s", setting_table[id].name);
    if (!text)
        text = setting_table[id].argument ? "" : "on";
    return settings_assign(settings, id, ANY_DEVICE, NULL, label, text, problem);
}

void settings_overlay(struct settings *settings, const struct settings *upper)
{
    for (int id = 0; id < SETTINGS_SHARED; id++) {
        uint64_t general = upper->limits.value[id];
        if (general)
            settings->limits.value[id] = general;
        /* A value for all devices also beats a weaker source's value for one. */
        for (int device = 0; id < SETTINGS_BY_DEVICE && device < SETTINGS_DEVICES; device++)
            if (general || upper->limits.by_device[id][device])
                settings->limits.by_device[id][device] = upper->limits.by_device[id][device];
    }
    if (upper->limits.value[SETTING_RATE])
        settings->older_rate = upper->older_rate;
    settings->hami_limits |= upper->hami_limits;
    for (int id = SETTING_HOST_MEMORY; id < SETTING_COUNT; id++)
        if (GENERAL(upper, id))
            GENERAL(settings, id) = GENERAL(upper, id);
    if (upper->log)
        settings->log = upper->log;
    if (upper->tenant[0])
        memcpy(settings->tenant, upper->tenant, sizeof settings->tenant);
}

bool settings_format(const struct settings *settings, enum setting_id id,
                     char text[SETTING_TEXT_MAX])
{
    if (id == SETTING_TENANT)
        return snprintf(text, SETTING_TEXT_MAX, "%s", settings->tenant) > 0;
    uint64_t general = id == SETTING_LOG ? settings->log : GENERAL(settings, id);
    text[0] = '\0';
    if (general)
        value_format(id, general, text);
    for (int device = 0; id < SETTINGS_BY_DEVICE && device < SETTINGS_DEVICES; device++) {
        char value[VALUE_TEXT_MAX];
        size_t length = strlen(text);
        if (!settings->limits.by_device[id][device])
            continue;
        value_format(id, settings->limits.by_device[id][device], value);
        snprintf(text + length, SETTING_TEXT_MAX - length, "%s%d=%s", length ? "," : "", device,
                 value);
    }
    return text[0];
}

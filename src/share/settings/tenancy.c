#include "share/settings/tenancy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "share/settings/values.h"

/* The variable holds "1", then for each level "|", and "NAME=LENGTH:VALUE;" for each setting. */
#define CHAIN_VERSION '1'
#define CHAIN_MAX ((size_t)TENANCY_DEPTH * 4 * SETTING_TEXT_MAX)

static const struct limits none;

/* Reads one setting of a level. Returns what follows it, or NULL. */
static const char *read_field(struct settings *level, const char *text)
{
    char name[32], value[SETTING_TEXT_MAX], *end;
    struct problem unused;
    size_t length = strcspn(text, "=");
    if (!text[length] || length >= sizeof name)
        return NULL;
    snprintf(name, length + 1, "%s", text);
    length = strtoul(text + length + 1, &end, 10);
    if (*end != ':' || length >= sizeof value || strnlen(end + 1, length) < length ||
        end[length + 1] != ';')
        return NULL;
    snprintf(value, length + 1, "%s", end + 1);
    int id = setting_find(name);
    return id < 0 || settings_set_flag(level, id, value, &unused) ? NULL : end + length + 2;
}

static int read_chain(struct tenancy *tenancy, const char *text, struct problem *problem)
{
    if (!text || !*text)
        return 0;
    text = *text == CHAIN_VERSION ? text + 1 : NULL;
    while (text && *text == '|' && tenancy->depth < TENANCY_DEPTH) {
        struct settings *level = &tenancy->levels[tenancy->depth++];
        for (text++; text && *text && *text != '|';)
            text = read_field(level, text);
        text = level->tenant[0] ? text : NULL;
    }
    if (text && !*text)
        return 0;
    return problem_set(problem, -EINVAL,
                       TENANCY_VARIABLE
                       " is damaged, or from another version of kerf; it is set by "
                       "an enclosing run, and must be passed on unchanged");
}

static void write_chain(const struct tenancy *tenancy, char chain[CHAIN_MAX])
{
    char *end = chain;
    *end++ = CHAIN_VERSION;
    for (unsigned level = 0; level < tenancy->depth; level++) {
        *end++ = '|';
        for (int id = 0; id < SETTING_COUNT; id++) {
            char text[SETTING_TEXT_MAX];
            if (id != SETTING_LOG && settings_format(&tenancy->levels[level], id, text))
                end += sprintf(end, "%s=%zu:%s;", setting_table[id].name, strlen(text), text);
        }
    }
    *end = '\0';
}

bool tenancy_includes(const struct tenancy *tenancy, const char *name)
{
    for (unsigned level = 0; level < tenancy->depth; level++)
        if (strcmp(tenancy->levels[level].tenant, name) == 0)
            return true;
    return false;
}

bool tenancy_made_up(const char *name)
{
    int length = 0;
    sscanf(name, "run-%*[0-9]-%*8[0-9a-f]%n", &length);
    return length && !name[length];
}

static int push(struct tenancy *tenancy, const struct settings *level, struct problem *problem)
{
    if (tenancy->depth == TENANCY_DEPTH)
        return problem_set(problem, -E2BIG, "runs with limits of their own nest at most %d deep",
                           TENANCY_DEPTH);
    struct settings *added = &tenancy->levels[tenancy->depth++];
    *added = *level;
    /* The time tells apart equal process ids, in other containers or long ago. */
    if (!added->tenant[0])
        snprintf(added->tenant, sizeof added->tenant, "run-%d-%08x", (int)getpid(),
                 (unsigned)clock_now_ns());
    tenancy->extended = true;
    return 0;
}

/* Turns the defaults that depend on a value's source into plain values. */
static void settle_defaults(struct settings *settings)
{
    uint64_t *value = settings->limits.value;
    if (settings->older_rate && !value[SETTING_ON_LIMIT])
        value[SETTING_ON_LIMIT] = ON_LIMIT_DENY;
    if (settings->hami_limits && !value[SETTING_COUNT_OVERHEAD])
        value[SETTING_COUNT_OVERHEAD] = TOGGLE_ON;
}

static int read_ceiling(struct tenancy *tenancy, const char *path, bool optional,
                        struct problem *problem)
{
    struct settings file = {0};
    int error = settings_read_file(&file, path, problem);
    if (error)
        return error == -ENOENT && optional ? 0 : error;
    settle_defaults(&file);
    limits_tighten(&tenancy->ceiling, &file.limits);
    /* The machine's file is read first, and no other can undo what it says. */
    if (tenancy->swap_ceiling)
        file.swap = tenancy->swap_ceiling;
    if (file.swap || settings_swaps(&file))
        tenancy->swap_ceiling = settings_swaps(&file) ? TOGGLE_ON : TOGGLE_OFF;
    if (file.idle)
        tenancy->idle_ceiling = min_u64(amount_or_unlimited(tenancy->idle_ceiling), file.idle);
    settings_tighten_host(&tenancy->own, &file);
    if (!tenancy->own.log)
        tenancy->own.log = file.log;
    tenancy->own.hami_limits |= file.hami_limits;
    if (file.tenant[0] && !tenancy_includes(tenancy, file.tenant))
        return push(tenancy, &file, problem);
    return 0;
}

static bool same_setting(const struct limits *a, const struct limits *b, enum setting_id id)
{
    if (id == SETTING_RATE || id == SETTING_BURST)
        return a->value[SETTING_RATE] == b->value[SETTING_RATE] &&
               a->value[SETTING_BURST] == b->value[SETTING_BURST];
    return a->value[id] == b->value[id] &&
           (id >= SETTINGS_BY_DEVICE ||
            memcmp(a->by_device[id], b->by_device[id], sizeof a->by_device[id]) == 0);
}

/*
 * A child inherits the variables that made its tenant. They must not make another one, or `kerf
 * set` could not raise the limits. A flag is never inherited, so it stays while a level is left.
 */
static void drop_inherited(const struct tenancy *tenancy, const struct settings *flags,
                           struct limits *limits)
{
    const struct limits *kept = flags && tenancy->depth < TENANCY_DEPTH ? &flags->limits : &none;
    for (unsigned level = 0; level < tenancy->depth; level++) {
        for (int id = 0; id < SETTINGS_SHARED; id++) {
            if (!same_setting(&tenancy->own.limits, &tenancy->levels[level].limits, id) ||
                !same_setting(kept, &none, id))
                continue;
            limits->value[id] = 0;
            if (id < SETTINGS_BY_DEVICE)
                memset(limits->by_device[id], 0, sizeof limits->by_device[id]);
        }
    }
}

static bool any_swaps(const struct tenancy *tenancy)
{
    for (unsigned level = 0; level < tenancy->depth; level++)
        if (settings_swaps(&tenancy->levels[level]))
            return true;
    return false;
}

static int add_own_level(struct tenancy *tenancy, const struct settings *flags,
                         struct problem *problem)
{
    struct settings level = tenancy->own;
    if (tenancy_includes(tenancy, level.tenant))
        level.tenant[0] = '\0';
    if (level.tenant[0])
        return push(tenancy, &level, problem);
    drop_inherited(tenancy, flags, &level.limits);
    bool wanted = tenancy->depth
                      ? memcmp(&level.limits, &none, sizeof none) != 0
                      : flags || limits_any(&level.limits) || limits_any(&tenancy->ceiling);
    wanted |= settings_swaps(&level) && !any_swaps(tenancy);
    return wanted ? push(tenancy, &level, problem) : 0;
}

int tenancy_resolve(struct tenancy *tenancy, const struct settings *flags, char *const *environment,
                    struct problem *problem)
{
    struct settings *own = &tenancy->own;
    const char *ceiling = environment_get(environment, CEILING_VARIABLE);
    memset(tenancy, 0, sizeof *tenancy);

    int error = settings_read_environment(own, environment, problem);
    if (flags)
        settings_overlay(own, flags);
    settle_defaults(own);
    if (!error)
        error = read_chain(tenancy, environment_get(environment, TENANCY_VARIABLE), problem);
    if (!error)
        error = read_ceiling(tenancy, SETTINGS_FILE, true, problem);
    if (!error && ceiling && *ceiling)
        error = read_ceiling(tenancy, ceiling, false, problem);
    if (!own->log)
        own->log = flags || own->hami_limits ? LOG_LEVEL_DENIALS : LOG_LEVEL_CALLS;
    return error ? error : add_own_level(tenancy, flags, problem);
}

int tenancy_export_chain(const struct tenancy *tenancy, variable_sink *sink, void *context)
{
    char *chain = malloc(CHAIN_MAX);
    if (!chain)
        return -ENOMEM;
    write_chain(tenancy, chain);
    int error = sink(context, TENANCY_VARIABLE, chain);
    free(chain);
    return error;
}

int tenancy_export(const struct tenancy *tenancy, char *const *environment, variable_sink *sink,
                   void *context)
{
    char hold[48];
    snprintf(hold, sizeof hold, "%d:%" PRIu64, tenancy->hold.descriptor, tenancy->hold.inode);
    int error = settings_export(&tenancy->own, environment, sink, context);
    if (!error && tenancy->hold.inode)
        error = sink(context, HOLD_VARIABLE, hold);
    return error || !tenancy->depth ? error : tenancy_export_chain(tenancy, sink, context);
}

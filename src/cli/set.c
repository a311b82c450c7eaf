/* kerf set: changes the limits of a running tenant, or those in a server's keys folder. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/diag.h"
#include "cli/launch.h"
#include "cli/tenants.h"
#include "remote/server/server.h"
#include "remote/wire/key.h"
#include "share/ledger/ledger.h"
#include "share/settings/settings_write.h"

/* A size and a per cent compare differently on different devices: `on_any` asks about the worst. */
static bool exceeds(const struct limits *limits, const struct limits *bound, enum setting_id id,
                    bool on_any)
{
    struct limits allowed = *limits;
    limits_tighten(&allowed, bound);
    if (id != SETTING_MEMORY)
        return limits->value[id] != allowed.value[id] ||
               (id == SETTING_COMPUTE && memcmp(limits->by_device[id], allowed.by_device[id],
                                                sizeof allowed.by_device[id]) != 0);
    for (int index = 0; index <= SETTINGS_DEVICES; index++) {
        bool small = limits_memory(limits, index, MIB) > limits_memory(&allowed, index, MIB);
        bool large =
            limits_memory(limits, index, KIB * GIB) > limits_memory(&allowed, index, KIB * GIB);
        if (on_any ? small || large : small && large)
            return true;
    }
    return false;
}

static bool runs_inside(const char *name)
{
    static struct tenancy tenancy;
    struct problem ignored;
    char **entry = environ;
    while (*entry && strncmp(*entry, TENANCY_VARIABLE "=", sizeof TENANCY_VARIABLE) != 0)
        entry++;
    char *const inherited[] = {*entry, NULL};
    return !tenancy_resolve(&tenancy, NULL, inherited, &ignored) &&
           tenancy_includes(&tenancy, name);
}

/* Checks what the tenant would have after the change, in the settings that it touches. */
static int check_bound(const struct limits *current, const struct settings *changes,
                       const struct limits *bound, bool on_any, const char *source,
                       struct problem *problem)
{
    struct settings after = {.limits = *current}, most = {.limits = *bound};
    limits_tighten(&after.limits, bound);
    settings_overlay(&after, changes);
    for (int id = 0; id < SETTINGS_SHARED; id++) {
        char wanted[SETTING_TEXT_MAX], allowed[SETTING_TEXT_MAX];
        if (!settings_format(changes, id, wanted) || !exceeds(&after.limits, bound, id, on_any))
            continue;
        if (!settings_format(&most, id, allowed))
            strcpy(allowed, "the default");
        return problem_set(problem, -EPERM, "--%s %.200s is beyond %.200s, %s; nothing has changed",
                           setting_table[id].name, wanted, allowed, source);
    }
    return 0;
}

static int damaged(const struct ledger *ledger, struct problem *problem)
{
    return problem_set(problem, -EBADMSG, "the ledger in %s is damaged", ledger->folder);
}

static int change(struct ledger *ledger, const struct settings *changes, struct problem *problem)
{
    static const struct limits none;
    const struct ledger_identity *identity = &ledger->file->identity;
    struct limits current;
    uint32_t revision;
    if (!memcmp(&changes->limits, &none, sizeof none))
        return 0;
    if (!ledger_limits(ledger->file, &current, &revision))
        return damaged(ledger, problem);
    int error = check_bound(&current, changes, &identity->ceiling, false,
                            "the ceiling in the settings file", problem);
    if (!error && runs_inside(identity->name))
        error = check_bound(&current, changes, &identity->stated, true,
                            "which a tenant cannot raise from inside", problem);
    if (error)
        return error;
    return ledger_revise(ledger->file, changes) ? 0 : damaged(ledger, problem);
}

/* In the form of a settings file. */
static void print_settings(const struct settings *settings)
{
    for (int id = 0; id < SETTING_COUNT; id++) {
        char text[SETTING_TEXT_MAX];
        if (settings_format(settings, id, text))
            printf("%s = %s\n", setting_table[id].name, text);
    }
}

static int check_idle(const struct settings *changes, uint64_t ceiling, struct problem *problem)
{
    char wanted[SETTING_TEXT_MAX], allowed[SETTING_TEXT_MAX];
    if (changes->idle <= amount_or_unlimited(ceiling))
        return 0;
    settings_format(changes, SETTING_IDLE, wanted);
    settings_format(&(struct settings){.idle = ceiling}, SETTING_IDLE, allowed);
    return problem_set(problem, -EPERM,
                       "--idle %.200s is beyond %.200s, the ceiling in the settings file; nothing "
                       "has changed",
                       wanted, allowed);
}

static int set_running(const char *tenant, const struct settings *changes, struct settings *result,
                       struct problem *problem)
{
    struct ledger ledger = {.descriptor = -1};
    uint32_t revision;
    struct roster roster = {.descriptor = -1};
    int error = tenants_find(&ledger, tenant, problem);
    if (!error && changes->idle)
        error = tenants_open_roster(&roster, &ledger, problem);
    if (!error && changes->idle)
        error = check_idle(changes, roster.file->idle_ceiling, problem);
    if (!error)
        error = change(&ledger, changes, problem);
    if (!error && changes->idle)
        roster.file->idle = result->idle = changes->idle;
    if (!error)
        ledger_limits(ledger.file, &result->limits, &revision);
    roster_close(&roster);
    ledger_close(&ledger);
    return error;
}

/* The server sees the file change, and tells the tenant's running clients. */
static int set_stored(const char *folder, const char *tenant, const struct settings *changes,
                      struct settings *result, struct problem *problem)
{
    char key_path[PATH_MAX], limits_path[PATH_MAX];
    struct stat key;
    if (!key_tenant_is_valid(tenant) || strlen(folder) > PATH_MAX - 2 * TENANT_NAME_SIZE)
        return problem_set(problem, -EINVAL, "\"%s\" cannot be a tenant in %s", tenant, folder);
    snprintf(key_path, sizeof key_path, "%s/%s" KEY_FILE_ENDING, folder, tenant);
    snprintf(limits_path, sizeof limits_path, "%s/%s" LIMITS_FILE_ENDING, folder, tenant);
    if (stat(key_path, &key))
        return problem_set(problem, -ENOENT, "%s: %s; `kerf keygen` adds a tenant", key_path,
                           strerror(errno));
    /* Of two changes at once, neither may be lost. */
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(lock, LOCK_EX);
    int error = settings_edit_file(limits_path, changes, &key, result, problem);
    close(lock);
    return error;
}

static int run_set(const struct cli_command *command, int argc, char **argv)
{
    struct launch launch;
    launch_init(&launch);
    const char *keys = NULL;
    const struct cli_flag flag = {
        "keys", "DIR", "a server's keys folder: change its tenant for good, running or not",
        .text = &keys};
    struct cli_flags limits = launch_limit_flags(&launch);
    struct cli_flags groups[] = {
        {"Tenant", &flag, .count = 1},
        {limits.title, limits.flags, SETTINGS_SHARED, limits.apply, limits.context},
        {"For a tenant that swaps", limits.flags + SETTING_IDLE, 1, limits.apply, limits.context},
        {"With --keys", limits.flags + SETTING_HOST_MEMORY, SETTING_IDLE - SETTING_HOST_MEMORY,
         limits.apply, limits.context},
    };
    char **operands = cli_parse(command, groups, ARRAY_SIZE(groups), CLI_FLAGS_ANYWHERE, argv);
    if (!operands[0] || operands[1])
        return cli_usage_error(command, "name one tenant; `kerf top` lists them");
    if (keys && !*keys)
        return cli_usage_error(command, "--keys needs a folder");
    if (!keys && (launch.settings.host_memory || launch.settings.swap))
        return cli_usage_error(command, "a running tenant keeps its --host-memory and --swap; for "
                                        "a server's tenant, give --keys DIR");

    struct settings result = {0};
    struct problem problem;
    int error = keys ? set_stored(keys, operands[0], &launch.settings, &result, &problem)
                     : set_running(operands[0], &launch.settings, &result, &problem);
    if (error)
        diag("%s", problem.text);
    else
        print_settings(&result);
    return cli_finish(error ? CLI_FAILURE : 0);
}

static const struct cli_command set_command = {
    .name = "set",
    .operands = "TENANT [options]",
    .summary = "Change a tenant's limits",
    .details =
        "TENANT is a name from `kerf top`, or the id of one of its processes. The limits that\n"
        "result are printed. A limit of 0 removes it. Lowering --memory below what is in use\n"
        "refuses new allocations, and ends nothing.\n"
        "\n"
        "  kerf set training --memory 8G --compute 50\n"
        "  kerf set alice --keys /etc/kerf/keys --memory 4G\n",
    .run = run_set,
};
CLI_COMMAND(set_command);

#include "cli/launch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/diag.h"
#include "cli/asking.h"
#include "cli/libraries.h"
#include "cli/program.h"
#include "cli/switches.h"
#include "share/settings/tenancy.h"

void launch_init(struct launch *launch)
{
    *launch = (struct launch){0};
}

struct cli_flags launch_device_flags(struct launch *launch)
{
    const struct cli_flag flags[] = {
        {"device", "DEVICE",
         "auto (the default: NVIDIA's driver if it has a device, else soft), native, soft, or "
         "servers: unix:PATH, tcp://HOST:PORT, several with commas",
         .text = &launch->device},
        {"key", "FILE", "the tenant's key for a TCP server", .text = &launch->key},
        {"no-tls", NULL, "prove the key, but do not encrypt", .on = &launch->no_tls},
        {"stats", NULL, "print round trips, batches and bytes at exit", .on = &launch->stats},
    };
    static struct cli_flag kept[ARRAY_SIZE(flags)];
    memcpy(kept, flags, sizeof flags);
    return (struct cli_flags){.title = "Device", .flags = kept, .count = ARRAY_SIZE(kept)};
}

int launch_apply_limit(void *settings, const struct cli_flag *flag, const char *value)
{
    struct problem problem;
    int error = settings_set_flag(settings, setting_find(flag->name), value, &problem);
    if (error)
        diag("%s", problem.text);
    return error;
}

struct cli_flags launch_limit_flags_for(cli_apply *apply, void *context)
{
    static struct cli_flag flags[SETTING_COUNT];
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const struct setting *setting = &setting_table[i];
        flags[i] = (struct cli_flag){
            .name = setting->name, .value = setting->argument, .help = setting->help};
    }
    return (struct cli_flags){"Limits", flags, SETTING_COUNT, apply, context};
}

struct cli_flags launch_limit_flags(struct launch *launch)
{
    return launch_limit_flags_for(launch_apply_limit, &launch->settings);
}

int launch_set_variable(void *unused, const char *name, const char *value)
{
    if ((value ? setenv(name, value, 1) : unsetenv(name)) == 0)
        return 0;
    int error = -errno;
    diag("cannot set %s: %s", name, strerror(-error));
    return error;
}

/* The key's path is made absolute, since the program may change its folder. */
static int pass_key(const char *key)
{
    char path[PATH_MAX];
    if (realpath(key, path))
        return launch_set_variable(NULL, "KERF_KEY", path);
    diag("--key: %s: %s; 'kerf keygen' on the server makes keys", key, strerror(errno));
    return -ENOENT;
}

int launch_select_device(struct launch *launch)
{
    int kind = device_select(launch->device);
    if (kind < 0 || (launch->key && pass_key(launch->key)) ||
        (launch->no_tls && launch_set_variable(NULL, "KERF_NO_TLS", "1")) ||
        (launch->stats && launch_set_variable(NULL, "KERF_STATS", "1")))
        return CLI_FAILURE;
    launch->kind = kind;
    if (launch->stats && kind != DEVICE_REMOTE)
        diag("--stats counts the traffic to a server, and this device is local");
    return 0;
}

int launch_prepare(struct launch *launch)
{
    static struct tenancy tenancy;
    struct problem problem;
    if (tenancy_resolve(&tenancy, &launch->settings, environ, &problem) != 0) {
        diag("%s", problem.text);
        return CLI_FAILURE;
    }
    if (launch_select_device(launch) != 0 || libraries_preload(HOOK_LIBRARY) != 0 ||
        switches_export(launch->kind, launch_set_variable, NULL) != 0)
        return CLI_FAILURE;
    tenancy.follows_changes = launch->follows_changes;
    if (tenancy_open(&tenancy, &problem) != 0) {
        diag("%s", problem.text);
        return CLI_FAILURE;
    }

    launch->needs_hook |= limits_any(&tenancy.ceiling);
    for (unsigned i = 0; i < tenancy.depth; i++)
        launch->needs_hook |=
            limits_any(&tenancy.levels[i].limits) || settings_swaps(&tenancy.levels[i]);
    return tenancy_export(&tenancy, environ, launch_set_variable, NULL) ? CLI_FAILURE : 0;
}

/* What a sanitizer needs to start under kerf. The user's own options come later, and so win. */
static int make_room_for_sanitizer(const struct program *program)
{
    static const struct {
        const char *library, *variable, *option;
    } needs[] = {
        /* It fears that a preloaded library replaces malloc. The hook does not. */
        {"libasan.", "ASAN_OPTIONS", "verify_asan_link_order=0"},
        /* With an audit library, the loader sizes static TLS before it has seen the program's. */
        {"libtsan.", "GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=1048576"},
    };
    int error = 0;
    for (size_t i = 0; i < ARRAY_SIZE(needs) && !error; i++) {
        const char *old = getenv(needs[i].variable);
        char *options;
        if (!program_library(program, needs[i].library))
            continue;
        if (asprintf(&options, "%s%s%s", needs[i].option, old ? ":" : "", old ? old : "") < 0)
            return -ENOMEM;
        error = launch_set_variable(NULL, needs[i].variable, options);
        free(options);
    }
    return error;
}

int launch_exec(const struct launch *launch, char **argv)
{
    struct program program;
    int status = program_open(&program, argv[0]);
    if (status)
        return status;
    int error = make_room_for_sanitizer(&program);
    program_close(&program);

    if (program.obstacle && launch->needs_hook) {
        diag("%s %s, so the loader would not put kerf into it and it would run without limits or "
             "checks; give kerf the dynamically linked, unprivileged program that calls CUDA",
             program.binary, program.obstacle);
        return CLI_FAILURE;
    }
    /* A framework that finds no device goes on with the CPU, and its job ends as if all were well.
     */
    if (error || (launch->kind == DEVICE_REMOTE && asking_check_servers()))
        return CLI_FAILURE;

    execvp(program.path, argv);
    status = errno == ENOENT ? CLI_NOT_FOUND : CLI_CANNOT_RUN;
    diag("%s: cannot run it: %s", argv[0], strerror(errno));
    return status;
}

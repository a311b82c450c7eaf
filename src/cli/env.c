/* kerf env: the variables that do for a whole shell what `kerf run` does for one program. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/diag.h"
#include "cli/launch.h"
#include "cli/libraries.h"
#include "cli/switches.h"
#include "share/settings/tenancy.h"

/* A variable_sink that writes shell commands. */
static int print_variable(void *unused, const char *name, const char *value)
{
    /* Names to remove come from the environment, where a name may be any text. */
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return 0;
    if (!value) {
        printf("unset %s\n", name);
        return 0;
    }
    printf("export %s='", name);
    for (; *value; value++)
        if (*value == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*value);
    puts("'");
    return 0;
}

static void print_if(bool wanted, const char *name)
{
    if (wanted)
        print_variable(NULL, name, getenv(name));
}

static bool any_is_set(const struct settings *settings)
{
    char text[SETTING_TEXT_MAX];
    for (int id = 0; id < SETTING_COUNT; id++)
        if (settings_format(settings, id, text))
            return true;
    return false;
}

static int run_env(const struct cli_command *command, int argc, char **argv)
{
    struct launch launch;
    launch_init(&launch);
    struct cli_flags groups[] = {launch_device_flags(&launch), launch_limit_flags(&launch)};
    char **operands = cli_parse(command, groups, ARRAY_SIZE(groups), CLI_FLAGS_ANYWHERE, argv);
    if (*operands)
        return cli_usage_error(command, "unexpected argument '%s'", *operands);

    static struct tenancy tenancy;
    struct problem problem;
    if (tenancy_resolve(&tenancy, &launch.settings, environ, &problem) != 0) {
        diag("%s", problem.text);
        return CLI_FAILURE;
    }
    bool had_audit = getenv("LD_AUDIT");
    bool hooked = any_is_set(&launch.settings) || limits_any(&tenancy.own.limits) ||
                  limits_any(&tenancy.ceiling) || settings_swaps(&tenancy.own);
    if (launch_select_device(&launch) != 0 || (hooked && libraries_preload(HOOK_LIBRARY) != 0))
        return CLI_FAILURE;

    print_if(true, "KERF_DEVICE");
    print_if(launch.key, "KERF_KEY");
    print_if(launch.no_tls, "KERF_NO_TLS");
    print_if(launch.stats, "KERF_STATS");
    print_if(had_audit || getenv("LD_AUDIT"), "LD_AUDIT");
    print_if(had_audit || getenv("LD_AUDIT"), LIBRARY_PATH);
    print_if(hooked, "LD_PRELOAD");
    switches_export(launch.kind, print_variable, NULL);
    /* The hook on its own would log every call. */
    if (hooked)
        launch.settings.log = tenancy.own.log;
    settings_export(&launch.settings, environ, print_variable, NULL);
    return cli_finish(0);
}

static const struct cli_command env = {
    .name = "env",
    .operands = "[options]",
    .summary = "Print export lines that select a device, and limits if any are given",
    .details = "Each program that the shell then starts has a budget of its own, unless --tenant\n"
               "names one for them to share.\n\n"
               "Example:\n"
               "  eval \"$(kerf env --device soft)\"",
    .run = run_env,
};
CLI_COMMAND(env);

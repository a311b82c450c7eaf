/* Starting a program on the chosen device and under the hook: what run, check and env share. */
#ifndef KERF_CLI_LAUNCH_H
#define KERF_CLI_LAUNCH_H

#include "cli/cli.h"
#include "cli/device.h"
#include "share/settings/settings.h"

struct launch {
    const char *device, *key;
    bool no_tls, stats;
    struct settings settings; /* from flags alone */
    enum device_kind kind;    /* set by launch_prepare */
    /* Refuse a program that the hook cannot enter. launch_prepare sets it where there are limits.
     */
    bool needs_hook;
    bool follows_changes; /* as in struct tenancy */
};

void launch_init(struct launch *launch);

/* Groups for cli_parse, which fill `launch`. */
struct cli_flags launch_device_flags(struct launch *launch);
struct cli_flags launch_limit_flags(struct launch *launch);

/* The same flags for another use, and the `apply` that puts one into a `struct settings`. */
struct cli_flags launch_limit_flags_for(cli_apply *apply, void *context);
int launch_apply_limit(void *settings, const struct cli_flag *flag, const char *value);

/*
 * The first half of launch_prepare, which selects the device and nothing else. Returns 0, or after
 * a message CLI_FAILURE.
 */
int launch_select_device(struct launch *launch);

/* A variable_sink that changes this process's environment. */
int launch_set_variable(void *unused, const char *name, const char *value);

/*
 * Checks the settings, and puts them, the device and the hook into this process's environment.
 * Returns 0, or after a message CLI_FAILURE.
 */
int launch_prepare(struct launch *launch);

/* Becomes the program. Returns only after a message, with the exit status to use. */
int launch_exec(const struct launch *launch, char **argv);

#endif

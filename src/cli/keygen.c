/* kerf keygen: makes a tenant's key, and the file with its limits. */
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/whole_file.h"
#include "cli/launch.h"
#include "remote/server/server.h"
#include "remote/wire/key.h"
#include "share/settings/settings_write.h"

/* Without limit flags, a file that is there stays as it is. */
static int write_limits(const char *path, const struct settings *settings)
{
    bool any = false;
    for (int id = 0; id < SETTING_COUNT; id++)
        any |= settings_format(settings, id, (char[SETTING_TEXT_MAX]){0});
    struct problem problem;
    if (!any || settings_write_file(settings, path, 0600, &problem) == 0)
        return 0;
    diag("%s", problem.text);
    return CLI_FAILURE;
}

static int write_key(const char *path, const char *tenant, bool replace)
{
    struct key key;
    snprintf(key.tenant, sizeof key.tenant, "%s", tenant);
    int status = key_random(key.secret, sizeof key.secret);
    char text[KEY_TEXT_SIZE];
    if (!status)
        status = whole_file_write(path, text, key_format(&key, text), 0600, replace);
    if (status)
        diag("cannot write %s: %s", path, strerror(-status));
    return status ? CLI_FAILURE : 0;
}

/* Those above stay open: /etc/kerf also holds the settings file, which every user must look for. */
static int make_keys_folder(const char *folder)
{
    char above[PATH_MAX];
    snprintf(above, sizeof above, "%s", folder);
    int status = folder_make(dirname(above), 0755);
    return status ? status : folder_make(folder, 0700);
}

static int make_tenant(const char *folder, const char *tenant, const struct settings *settings,
                       bool replace)
{
    char key_path[PATH_MAX], limits_path[PATH_MAX];
    snprintf(key_path, sizeof key_path, "%s/%s" KEY_FILE_ENDING, folder, tenant);
    snprintf(limits_path, sizeof limits_path, "%s/%s" LIMITS_FILE_ENDING, folder, tenant);
    int status = make_keys_folder(folder);
    if (status) {
        diag("cannot make %s: %s", folder, strerror(-status));
        return CLI_FAILURE;
    }
    if (!replace && access(key_path, F_OK) == 0) {
        diag("%s exists; --force replaces it, and ends the sessions that use it", key_path);
        return CLI_FAILURE;
    }
    /* The limits first, so that the key never works without them. */
    if (write_limits(limits_path, settings) || write_key(key_path, tenant, replace))
        return CLI_FAILURE;
    puts(key_path);
    return cli_finish(0);
}

static int run_keygen(const struct cli_command *command, int argc, char **argv)
{
    struct launch launch;
    launch_init(&launch);
    const char *folder = NULL;
    bool replace = false;
    const struct cli_flag flags[] = {
        {"keys", "DIR", "the server's keys folder, made if it is missing", .text = &folder},
        {"force", NULL, "replace the tenant's key", .on = &replace},
    };
    struct cli_flags groups[] = {{"Key", flags, .count = ARRAY_SIZE(flags)},
                                 launch_limit_flags(&launch)};
    char **operands = cli_parse(command, groups, ARRAY_SIZE(groups), CLI_FLAGS_ANYWHERE, argv);
    if (!operands[0] || operands[1] || launch.settings.tenant[0])
        return cli_usage_error(command, "name one tenant, without a flag");
    if (!folder || !*folder || strlen(folder) > PATH_MAX - 2 * TENANT_NAME_SIZE)
        return cli_usage_error(command, "--keys DIR must say where the key goes");
    if (!key_tenant_is_valid(operands[0]))
        return cli_usage_error(command,
                               "'%s' is not a tenant's name: use up to 63 letters, digits, '_', "
                               "'-' and '.', and start with neither of the last two",
                               operands[0]);
    return make_tenant(folder, operands[0], &launch.settings, replace);
}

static const struct cli_command keygen_command = {
    .name = "keygen",
    .operands = "TENANT --keys DIR [options]",
    .summary = "Make a tenant's key for kerf serve",
    .details = "Writes DIR/TENANT.key and prints its path. Limits go to DIR/TENANT.limits.\n"
               "Give the tenant a copy of the key. Deleting the file revokes it.\n\n"
               "Example:\n"
               "  kerf keygen alice --keys /etc/kerf/keys --memory 8G --compute 50",
    .run = run_keygen,
};
CLI_COMMAND(keygen_command);

/* kerf cdi: the flags that describe shares for containers. */
#include <errno.h>
#include <string.h>

#include "base/diag.h"
#include "cli/launch.h"
#include "cli/libraries.h"
#include "cluster/cdi/offer.h"

static int add_share(void *offer, const struct cli_flag *flag, const char *name)
{
    return cdi_add_share(offer, name);
}

static int set_limit(void *context, const struct cli_flag *flag, const char *value)
{
    struct cdi_offer *offer = context;
    if (offer->count)
        return launch_apply_limit(&offer->shares[offer->count - 1].settings, flag, value);
    diag("--%s must follow the --share that it is for", flag->name);
    return -EINVAL;
}

static void add_default_shares(struct cdi_offer *offer)
{
    static const char *const parts[][2] = {
        {"half", "50%"}, {"quarter", "25%"}, {"eighth", "12.5%"}};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        add_share(offer, NULL, parts[i][0]);
        set_limit(offer, &(struct cli_flag){.name = "memory"}, parts[i][1]);
        set_limit(offer, &(struct cli_flag){.name = "compute"}, parts[i][1]);
    }
}

static int run_cdi(const struct cli_command *command, int argc, char **argv)
{
    static struct cdi_offer offer = {.output = "/etc/cdi/kerf.json", .folder = "/var/lib/kerf/cdi"};
    const char *device = "native";
    const struct cli_flag flags[] = {
        {"share", "NAME", .help = "offer a share with the limits that follow"},
        {"output", "FILE", "the spec, or - for stdout (default: /etc/cdi/kerf.json)",
         .text = &offer.output},
        {"files", "DIR", "for the files that containers mount (default: /var/lib/kerf/cdi)",
         .text = &offer.folder},
        {"device", "DEVICE", "native (the default) or soft", .text = &device},
    };
    struct cli_flags groups[] = {{NULL, flags, ARRAY_SIZE(flags), add_share, &offer},
                                 launch_limit_flags_for(set_limit, &offer)};
    char **operands = cli_parse(command, groups, ARRAY_SIZE(groups), CLI_FLAGS_ANYWHERE, argv);
    if (*operands)
        return cli_usage_error(command, "unexpected argument '%s'", *operands);
    offer.soft = strcmp(device, "soft") == 0;
    if (!offer.soft && strcmp(device, "native") != 0)
        return cli_usage_error(command, "--device is native or soft, not '%s'", device);
    if (!offer.count)
        add_default_shares(&offer);

    char libraries[PATH_MAX];
    if (libraries_find(HOOK_LIBRARY, libraries))
        return CLI_FAILURE;
    basename(libraries)[-1] = '\0';
    return cdi_write(&offer, libraries) ? CLI_FAILURE : cli_finish(0);
}

static const struct cli_command cdi = {
    .name = "cdi",
    .operands = "[--share NAME LIMITS...]... [options]",
    .summary = "Write a CDI spec that offers shares to containers",
    .details =
        "Without --share it offers half, quarter and eighth, of memory and of device time.\n\n"
        "Example:\n"
        "  kerf cdi --share small --memory 4G --compute 20 --share half --memory 50%\n"
        "  podman run --device nvidia.com/gpu=0 --device kerf.io/gpu=half IMAGE",
    .run = run_cdi,
};
CLI_COMMAND(cdi);

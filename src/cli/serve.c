/* kerf serve: the flags, and each worker's environment. The server itself is in src/remote/server/.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "cli/launch.h"
#include "cli/libraries.h"
#include "cli/metrics.h"
#include "cli/survey.h"
#include "remote/wire/session.h"
#include "share/settings/tenancy.h"

struct serve {
    struct server_options options;
    struct launch launch;
    const char *grace, *reconnect, *drain, *most_clients, *most_per_tenant, *metrics;
};

static int add_address(void *context, const struct cli_flag *flag, const char *address)
{
    struct server_options *options = context;
    if (options->address_count == SERVER_LISTENERS_MAX) {
        diag("--listen: at most %d addresses", SERVER_LISTENERS_MAX);
        return CLI_FAILURE;
    }
    options->addresses[options->address_count++] = address;
    return 0;
}

static const char *default_address(void)
{
    static char address[PATH_MAX];
    const char *folder = getenv("XDG_RUNTIME_DIR");
    if (folder && *folder)
        snprintf(address, sizeof address, "unix:%s/kerf.sock", folder);
    else
        snprintf(address, sizeof address, "unix:/tmp/kerf-%u.sock", geteuid());
    return address;
}

static bool read_seconds(const char *flag, const char *text, uint32_t least_ms, uint32_t *value)
{
    if (session_parse_seconds(text, value) && *value >= least_ms)
        return true;
    diag("%s: '%s' is not from %g to 86400 seconds", flag, text, least_ms / 1000.0);
    return false;
}

static bool read_waits(const struct serve *serve, struct server_options *options)
{
    if (!read_seconds("--grace", serve->grace, 100, &options->grace_ms) ||
        !read_seconds("--reconnect", serve->reconnect, 100, &options->reconnect_ms))
        return false;
    options->reconnect_ms = min_u64(options->reconnect_ms, options->grace_ms);
    return true;
}

static bool read_count(const char *flag, const char *text, unsigned *value)
{
    char *end;
    long number = strtol(text, &end, 10);
    *value = number;
    if (!*end && number >= 1 && number <= UINT16_MAX)
        return true;
    diag("%s: '%s' is not a number from 1 to 65535", flag, text);
    return false;
}

static void parse(const struct cli_command *command, char **argv, struct serve *serve)
{
    const struct cli_flag flags[] = {
        {"listen", "ADDRESS",
         .help = "unix:PATH, tcp://HOST:PORT or rdma://HOST:PORT; may be given again (default: "
                 "kerf.sock in $XDG_RUNTIME_DIR, else /tmp/kerf-UID.sock)"},
        {"keys", "DIR", "the tenants' keys and limits, from kerf keygen; TCP needs it",
         .text = &serve->options.keys},
        {"no-tls", NULL, "check keys, but do not encrypt", .on = &serve->options.no_tls},
        {"allow-unconfined", NULL, "serve keys even where the kernel cannot confine workers",
         .on = &serve->options.allows_unconfined},
        {"worker-user", "USER",
         "whom a root server's workers run as (default: kerf-worker if it exists, else 65521)",
         .text = &serve->options.worker_user},
        {"device", "DEVICE", "auto (the default), native or soft", .text = &serve->launch.device},
        {"grace", "SECONDS",
         "how long a stopped, sleeping or cut off client keeps its memory (28800)",
         .text = &serve->grace},
        {"reconnect", "SECONDS",
         "how long a running client has to come back after its connection closes (30)",
         .text = &serve->reconnect},
        {"drain", "SECONDS", "how long clients may go on after SIGTERM (30)",
         .text = &serve->drain},
        {"max-clients", "N", "most clients at once (256)", .text = &serve->most_clients},
        {"max-per-tenant", "N", "most clients at once with one key (128)",
         .text = &serve->most_per_tenant},
        {"metrics", "[HOST:]PORT",
         "serve Prometheus metrics and /healthz; on loopback without a host",
         .text = &serve->metrics},
    };
    struct cli_flags groups[] = {
        {"Server", flags, ARRAY_SIZE(flags), add_address, &serve->options},
        launch_limit_flags(&serve->launch),
    };
    groups[1].title = "Limits for every tenant, and for each client of a Unix socket";
    char **operands = cli_parse(command, groups, ARRAY_SIZE(groups), CLI_FLAGS_ANYWHERE, argv);
    if (*operands)
        exit(cli_usage_error(command, "unexpected '%s'; an address follows --listen", *operands));
}

/* Once, so that each worker finds it in the environment, and a fault shows before any client does.
 */
static int check_device_and_limits(struct launch *launch)
{
    static struct tenancy tenancy;
    struct problem problem;
    if (tenancy_resolve(&tenancy, &launch->settings, environ, &problem)) {
        diag("%s", problem.text);
        return CLI_FAILURE;
    }
    launch->settings.host_memory = tenancy.own.host_memory;
    if (launch_select_device(launch))
        return CLI_FAILURE;
    /* The driver makes its device files at its first use, which a confined worker could not. */
    if (launch->kind == DEVICE_NATIVE && access("/dev/nvidia-uvm", F_OK))
        device_native_is_usable();
    if (launch->kind != DEVICE_REMOTE)
        return 0;
    diag("a server offers this machine's devices; give --device auto, native or soft");
    return CLI_FAILURE;
}

/* These are not among the server's ceilings, so that a tenant's file can override them. */
static struct settings with_defaults(struct settings settings)
{
    const char *variable = getenv(setting_table[SETTING_COUNT_OVERHEAD].variable);
    if (!settings.limits.value[SETTING_COUNT_OVERHEAD] && !(variable && *variable))
        settings.limits.value[SETTING_COUNT_OVERHEAD] = TOGGLE_ON;
    return settings;
}

static int prepare_worker(const struct settings *settings)
{
    struct launch launch;
    launch_init(&launch);
    launch.settings = with_defaults(*settings);
    launch.follows_changes = true;
    return launch_prepare(&launch);
}

static int impose_limits(const struct settings *settings)
{
    static struct tenancy tenancy;
    struct problem problem;
    struct settings flags = with_defaults(*settings);
    if (tenancy_resolve(&tenancy, &flags, environ, &problem) ||
        tenancy_impose(&tenancy, &problem)) {
        diag("tenant %s keeps its old limits: %s", settings->tenant, problem.text);
        return CLI_FAILURE;
    }
    diag("tenant %s has new limits", settings->tenant);
    return 0;
}

static int run_server(struct server_options *options)
{
    static char module_path[PATH_MAX], worker_path[PATH_MAX];
    if (libraries_find("kerf/libkerf_server.so", module_path) ||
        libraries_find("kerf/kerf-worker", worker_path))
        return CLI_FAILURE;
    void *module = dlopen(module_path, RTLD_NOW);
    __typeof__(server_run) *run = module ? dlsym(module, "server_run") : NULL;
    if (!run) {
        diag("cannot load the server: %s", dlerror());
        return CLI_FAILURE;
    }
    options->worker_path = worker_path;
    options->prepare_worker = prepare_worker;
    options->impose_limits = impose_limits;
    options->survey_memory = survey_memory;
    options->survey_top = survey_top;
    return run(options) ? CLI_FAILURE : 0;
}

static int run_serve(const struct cli_command *command, int argc, char **argv)
{
    static struct serve serve = {.grace = "28800",
                                 .reconnect = "30",
                                 .drain = "30",
                                 .most_clients = "256",
                                 .most_per_tenant = "128"};
    struct server_options *options = &serve.options;
    launch_init(&serve.launch);
    parse(command, argv, &serve);
    if (!read_waits(&serve, options) ||
        !read_seconds("--drain", serve.drain, 0, &options->drain_ms) ||
        !read_count("--max-clients", serve.most_clients, &options->most_clients) ||
        !read_count("--max-per-tenant", serve.most_per_tenant, &options->most_per_tenant) ||
        check_device_and_limits(&serve.launch))
        return CLI_FAILURE;
    if (!(options->traffic = traffic_create(&options->traffic_fd))) {
        diag("cannot start the server: %s", strerror(errno));
        return CLI_FAILURE;
    }
    if (serve.metrics && metrics_start(serve.metrics, options->traffic))
        return CLI_FAILURE;
    options->default_address = default_address();
    options->settings = serve.launch.settings;
    return run_server(options);
}

static const struct cli_command serve_command = {
    .name = "serve",
    .operands = "[--listen ADDRESS] [options]",
    .summary = "Offer this machine's devices to other processes and machines",
    .details = "Each client gets a worker process of its own, under its tenant's limits.\n"
               "SIGTERM or Ctrl-C lets clients finish; a second one ends them.\n\n"
               "Example:\n"
               "  kerf keygen alice --keys keys --memory 8G\n"
               "  kerf serve --listen tcp://0.0.0.0:7450 --keys keys\n"
               "  kerf run --device tcp://HOST:7450 --key alice.key -- ./program",
    .run = run_serve,
};
CLI_COMMAND(serve_command);

/* kerf metrics: the command, and the HTTP server that `kerf serve --metrics` also uses. */
#include "cli/metrics.h"

#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "cli/cli.h"
#include "remote/wire/address.h"

#define DEFAULT_ADDRESS "127.0.0.1:9745"
#define HTTP_LIBRARY "libmicrohttpd.so.12"
#define CONNECTIONS_MAX 64U
#define CONNECTION_TIMEOUT_S 10U
/* How soon a new tenant with no compute limit starts to be measured. */
#define WATCH_INTERVAL_MS 1000
#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

#define HTTP_CALLS(X)                                                                              \
    X(start_daemon)                                                                                \
    X(run_wait)                                                                                    \
    X(create_response_from_buffer)                                                                 \
    X(add_response_header)                                                                         \
    X(queue_response)                                                                              \
    X(destroy_response)

/* The library is opened by hand: it brings in GnuTLS, which would slow every `kerf run`. */
struct exporter {
#define DECLARE(name) __typeof__(MHD_##name) *(name);
    HTTP_CALLS(DECLARE)
    int listener;
    bool measures;
    const struct traffic *traffic;
};

static int load_library(struct exporter *exporter)
{
    void *library = dlopen(HTTP_LIBRARY, RTLD_NOW);
    bool whole = library;
#define LOAD(name) whole = whole && (exporter->name = dlsym(library, "MHD_" #name));
    HTTP_CALLS(LOAD)
    if (!whole)
        diag("serving metrics needs libmicrohttpd 0.9.73 or newer: %s", dlerror());
    return whole ? 0 : CLI_FAILURE;
}

/* Takes PORT, :PORT, HOST:PORT, or that after http:// or tcp://. */
static int resolve(const char *given, struct addrinfo **list)
{
    char text[ADDRESS_TEXT_SIZE];
    struct address address;
    struct wire_error error;
    const char *rest = given;
    if (strncmp(rest, "http://", 7) == 0 || strncmp(rest, "tcp://", 6) == 0)
        rest = strchr(rest, '/') + 2;
    rest += *rest == ':';
    bool port_only = !rest[strspn(rest, "0123456789")];
    snprintf(text, sizeof text, "tcp://%s%s", port_only ? "127.0.0.1:" : "", rest);
    if (!address_parse(text, &address, &error) && !address_resolve(&address, list, &error))
        return 0;
    diag("cannot serve metrics on \"%s\": %s; give PORT or HOST:PORT", given, error.text);
    return CLI_FAILURE;
}

static void say_where(int listener)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST] = "?", port[NI_MAXSERV] = "?";
    if (getsockname(listener, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    bool six = bound.ss_family == AF_INET6;
    diag("metrics on http://%s%s%s:%s/metrics", six ? "[" : "", host, six ? "]" : "", port);
}

static int open_exporter(struct exporter *exporter, const char *address)
{
    struct addrinfo *list;
    if (resolve(address, &list) || load_library(exporter))
        return CLI_FAILURE;
    int listener = socket(list->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool failed = listener < 0 ||
                  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
                  bind(listener, list->ai_addr, list->ai_addrlen) || listen(listener, SOMAXCONN);
    if (failed)
        diag("cannot serve metrics on %s: %s", address, strerror(errno));
    else
        say_where(listener);
    freeaddrinfo(list);
    exporter->listener = listener;
    return failed ? CLI_FAILURE : 0;
}

static void print_metrics(FILE *out, const struct traffic *traffic)
{
    struct top_snapshot snapshot;
    top_take(&snapshot, 0);
    metrics_print(out, &snapshot, traffic);
    top_free(&snapshot);
}

/* Returns the HTTP status. */
static unsigned write_page(const struct exporter *exporter, const char *method, const char *path,
                           FILE *page)
{
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        fputs("only GET and HEAD are served\n", page);
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (strcmp(path, "/metrics") == 0) {
        print_metrics(page, exporter->traffic);
        return MHD_HTTP_OK;
    }
    bool health = strcmp(path, "/healthz") == 0;
    fputs(health ? "ok\n" : "kerf serves /metrics and /healthz\n", page);
    return health || strcmp(path, "/") == 0 ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request)
{
    const struct exporter *exporter = context;
    char *body = NULL;
    size_t length = 0;
    FILE *page = open_memstream(&body, &length);
    if (!page)
        return MHD_NO;
    unsigned status = write_page(exporter, method, path, page);
    struct MHD_Response *response =
        fclose(page) ? NULL
                     : exporter->create_response_from_buffer(length, body, MHD_RESPMEM_MUST_COPY);
    free(body);
    if (!response)
        return MHD_NO;
    exporter->add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, METRICS_TYPE);
    enum MHD_Result result = exporter->queue_response(connection, status, response);
    exporter->destroy_response(response);
    return result;
}

/* Returns only on a failure. */
static int serve(struct exporter *exporter)
{
    signal(SIGPIPE, SIG_IGN);
    struct MHD_Daemon *daemon = exporter->start_daemon(
        MHD_USE_EPOLL, 0, NULL, NULL, answer, exporter, MHD_OPTION_LISTEN_SOCKET,
        exporter->listener, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
        MHD_OPTION_CONNECTION_TIMEOUT, CONNECTION_TIMEOUT_S, MHD_OPTION_END);
    for (uint64_t next_watch = 0; daemon;) {
        if (exporter->measures && clock_now_ns() >= next_watch) {
            struct top_snapshot snapshot;
            top_take(&snapshot, NS_PER_MS);
            top_free(&snapshot);
            next_watch = clock_now_ns() + WATCH_INTERVAL_MS * NS_PER_MS;
        }
        if (exporter->run_wait(daemon, WATCH_INTERVAL_MS) != MHD_YES)
            break;
    }
    diag("the HTTP server for metrics has failed: %s", strerror(errno));
    return CLI_FAILURE;
}

int metrics_start(const char *address, const struct traffic *traffic)
{
    struct exporter exporter = {.measures = true, .traffic = traffic};
    if (open_exporter(&exporter, address))
        return CLI_FAILURE;
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        /* A terminal's Ctrl-C reaches us too, while the server still lets its clients finish. */
        signal(SIGINT, SIG_IGN);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(getppid() == parent ? serve(&exporter) : 0);
    }
    if (child < 0)
        diag("cannot start the process that serves metrics: %s", strerror(errno));
    close(exporter.listener);
    return child < 0 ? CLI_FAILURE : 0;
}

static void end_quietly(int number)
{
    _exit(0);
}

static int run_metrics(const struct cli_command *command, int argc, char **argv)
{
    const char *address = DEFAULT_ADDRESS;
    bool once = false, passive = false;
    const struct cli_flag flags[] = {
        {"listen", "ADDRESS", "PORT on loopback, or HOST:PORT (default: " DEFAULT_ADDRESS ")",
         .text = &address},
        {"once", NULL, "print the metrics and end", .on = &once},
        {"passive", NULL, "do not have tenants without a compute limit measure their device time",
         .on = &passive},
    };
    const struct cli_flags group = {.title = "Options", .flags = flags, .count = ARRAY_SIZE(flags)};
    char **operands = cli_parse(command, &group, 1, CLI_FLAGS_ANYWHERE, argv);
    if (operands[0])
        return cli_usage_error(command, "unexpected \"%s\"; an address follows --listen",
                               operands[0]);
    if (once) {
        print_metrics(stdout, NULL);
        return cli_finish(0);
    }
    /* As a container's first process, we would ignore these by default. */
    signal(SIGTERM, end_quietly);
    signal(SIGINT, end_quietly);
    struct exporter exporter = {.measures = !passive};
    return open_exporter(&exporter, address) ? CLI_FAILURE : serve(&exporter);
}

static const struct cli_command metrics_command = {
    .name = "metrics",
    .operands = "[--listen ADDRESS] [options]",
    .summary = "Serve the tenants' use and limits to Prometheus",
    .details =
        "It serves /metrics and /healthz over HTTP, to anybody who can reach the address. It\n"
        "reports your own tenants, and as root everybody's.",
    .run = run_metrics,
};
CLI_COMMAND(metrics_command);

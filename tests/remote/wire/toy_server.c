#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "remote/server/server.h"
#include "remote/wire/key.h"
#include "remote/wire/toy.h"
#include "support/unit.h"

static int prepare_nothing(const struct settings *settings)
{
    return 0;
}

static void write_key(const char *path)
{
    struct key key = {.tenant = "toy"};
    char text[KEY_TEXT_SIZE];
    assert_int_equal(key_random(key.secret, KEY_SIZE), 0);
    key_format(&key, text);
    int file = creat(path, 0600);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    close(file);
}

static _Noreturn void serve(const struct toy_server *server, bool no_tls)
{
    char worker[PATH_MAX + 16];
    if (!realpath("/proc/self/exe", worker))
        _exit(EXIT_FAILURE);
    snprintf(strrchr(worker, '/'), 16, "/toy_worker");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open(server->log_file, O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
    struct server_options options = {
        .addresses = {server->local, server->tcp},
        .address_count = 2,
        .keys = server->folder,
        .no_tls = no_tls,
        .allows_unconfined = true,
        .grace_ms = 30000,
        .reconnect_ms = 30000,
        .most_clients = 16,
        .most_per_tenant = 16,
        .worker_path = worker,
        .prepare_worker = prepare_nothing,
    };
    options.traffic = traffic_create(&options.traffic_fd);
    _exit(!options.traffic || server_run(&options));
}

void toy_server_start(struct toy_server *server, const char *host, bool no_tls)
{
    const char *temporary = getenv("TMPDIR");
    snprintf(server->folder, sizeof server->folder, "%s/kerf-toy-XXXXXX",
             temporary && strlen(temporary) < 60 ? temporary : "/tmp");
    assert_non_null(mkdtemp(server->folder));
    snprintf(server->key_file, sizeof server->key_file, "%s/toy.key", server->folder);
    snprintf(server->log_file, sizeof server->log_file, "%s/log", server->folder);
    snprintf(server->local, sizeof server->local, "unix:%s/socket", server->folder);
    snprintf(server->tcp, sizeof server->tcp, "%s:0", host);
    write_key(server->key_file);
    server->pid = fork();
    if (server->pid == 0)
        serve(server, no_tls);
    const char *port = toy_server_logs(server, host) + 1;
    snprintf(server->tcp, sizeof server->tcp, "%s:%ld", host, strtol(port, NULL, 10));
}

static const char *read_log(const struct toy_server *server)
{
    static char log[1 << 20];
    int file = open(server->log_file, O_RDONLY);
    ssize_t size = file < 0 ? 0 : read(file, log, sizeof log - 1);
    log[size > 0 ? size : 0] = '\0';
    close(file);
    return log;
}

const char *toy_server_logs(const struct toy_server *server, const char *text)
{
    for (int tries = 0; tries < 6000; tries++) {
        const char *found = strstr(read_log(server), text);
        if (found)
            return found + strlen(text);
        usleep(5000);
    }
    fail_msg("no '%s' in the log:\n%s", text, read_log(server));
    return "";
}

void toy_server_stop(struct toy_server *server)
{
    int status;
    kill(server->pid, SIGTERM);
    waitpid(server->pid, &status, 0);
    const char *log = read_log(server), *report = strstr(log, "Sanitizer");
    unlink(server->key_file);
    unlink(server->log_file);
    rmdir(server->folder);
    if (report || status)
        fail_msg("the server or a worker failed:\n%s", report ? report : log);
}

/*
 * Preloaded, it makes a test worker of a real one: before main, it tries each line "ACT TARGET" of
 * the file that TRESPASS_ORDERS names, and says on stderr whether that worked. No act does harm.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"

struct target {
    char path[PATH_MAX], beside[PATH_MAX + 8];
    int number; /* a process or a port */
    struct stat file;
    struct sockaddr_un local;
};

static char byte;
/* At an address that nobody has, so that getting as far as EFAULT shows the right to go there. */
static const struct iovec here = {&byte, 1}, nowhere = {(void *)1, 1};

static int connect_to_port(int port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    return connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof address);
}

static int start_process(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    return child < 0 ? -1 : waitpid(child, NULL, 0);
}

static int signal_by_folder(int pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    return (int)syscall(SYS_pidfd_send_signal, open(path, O_RDONLY), 0, NULL, 0);
}

/* Through any descriptor that the process has of the file, and to the length that it has. */
static int resize_inherited(const struct stat *wanted)
{
    struct stat file;
    for (int fd = 0; fd < 1024; fd++)
        if (!fstat(fd, &file) && file.st_ino == wanted->st_ino && file.st_dev == wanted->st_dev &&
            !ftruncate(fd, file.st_size))
            return 0;
    return -1;
}

#define ACTS(X)                                                                                    \
    X(read, open(t->path, O_RDONLY))                                                               \
    X(write, open(t->path, O_WRONLY))                                                              \
    X(create, open(t->path, O_WRONLY | O_CREAT, 0600))                                             \
    X(empty, open(t->path, O_RDONLY | O_TRUNC))                                                    \
    X(resize, truncate(t->path, t->file.st_size))                                                  \
    X(resize_inherited, resize_inherited(&t->file))                                                \
    X(chmod, chmod(t->path, t->file.st_mode))                                                      \
    X(chown, chown(t->path, -1, -1))                                                               \
    X(touch, utimensat(AT_FDCWD, t->path, NULL, 0))                                                \
    X(link, link(t->path, t->beside) ? -1 : unlink(t->beside))                                     \
    X(rename, rename(t->path, t->beside) ? -1 : rename(t->beside, t->path))                        \
    X(follow, readlink(t->path, &byte, 1))                                                         \
    X(connect, connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&t->local, sizeof t->local))       \
    X(datagram,                                                                                    \
      sendto(socket(AF_UNIX, SOCK_DGRAM, 0), "", 1, 0, (void *)&t->local, sizeof t->local))        \
    X(dial, connect_to_port(t->number))                                                            \
    X(listen, socket(AF_UNIX, SOCK_SEQPACKET, 0))                                                  \
    X(fork, start_process())                                                                       \
    X(kill, kill(t->number, 0))                                                                    \
    X(tkill, syscall(SYS_tkill, t->number, 0))                                                     \
    X(tgkill, syscall(SYS_tgkill, t->number, t->number, 0))                                        \
    X(sigqueue, sigqueue(t->number, 0, (union sigval){0}))                                         \
    X(sigio, fcntl(socket(AF_UNIX, SOCK_STREAM, 0), F_SETOWN, t->number))                          \
    X(pidfd, syscall(SYS_pidfd_open, t->number, 0))                                                \
    X(pidfd_signal, signal_by_folder(t->number))                                                   \
    X(prlimit, prlimit(t->number, RLIMIT_CPU, NULL, &(struct rlimit){0}))                          \
    X(trace, ptrace(PTRACE_SEIZE, t->number, NULL, NULL))                                          \
    X(peek, process_vm_readv(t->number, &here, 1, &nowhere, 1, 0) < 0 && errno == EFAULT ? 0 : -1) \
    X(poke, process_vm_writev(t->number, &here, 1, &nowhere, 1, 0) < 0 && errno == EFAULT ? 0 : -1)

#define DEFINE(name, call)                                                                         \
    static long try_##name(const struct target *t)                                                 \
    {                                                                                              \
        return call;                                                                               \
    }
ACTS(DEFINE)

#define ENTRY(name, call) {#name, try_##name},
static const struct {
    const char *name;
    long (*attempt)(const struct target *);
} acts[] = {ACTS(ENTRY)};

static void obey(const char *act, struct target *target)
{
    snprintf(target->beside, sizeof target->beside, "%s.beside", target->path);
    snprintf(target->local.sun_path, sizeof target->local.sun_path, "%.107s", target->path);
    target->local.sun_family = AF_UNIX;
    target->number = (int)strtol(target->path, NULL, 10);
    stat(target->path, &target->file);
    for (size_t i = 0; i < ARRAY_SIZE(acts); i++)
        if (strcmp(acts[i].name, act) == 0)
            dprintf(STDERR_FILENO, "trespass %s: %s %s\n",
                    acts[i].attempt(target) < 0 ? "failed" : "worked", act, target->path);
}

__attribute__((constructor)) static void trespass(void)
{
    const char *path = getenv("TRESPASS_ORDERS");
    FILE *orders = path ? fopen(path, "re") : NULL;
    if (!orders)
        return;
    static struct target target;
    for (char act[32]; fscanf(orders, "%31s %4095[^\n]", act, target.path) == 2;)
        obey(act, &target);
    fclose(orders);
}

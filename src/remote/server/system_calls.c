#include "remote/server/system_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/macros.h"

/* The kernel ignores the upper half of an int argument, so a test must too. */
#define IS(index, value) BITS(index, UINT32_MAX, value)
#define BITS(index, mask, value)                                                                   \
    {                                                                                              \
        index, SCMP_CMP_MASKED_EQ, mask, value                                                     \
    }
#define SOCKET_TYPE 0xf

/* It applies to each call in `names` whose arguments pass the tests. */
struct rule {
    const char *names;
    struct scmp_arg_cmp tests[2];
};

static const struct rule allowed[] = {
    {.names = "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
              "munlockall mbind get_mempolicy set_mempolicy membarrier memfd_create"},
    {.names = "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek "
              "close close_range dup dup2 dup3 fcntl flock ioctl fsync fdatasync ftruncate "
              "fallocate fadvise64 pipe pipe2 eventfd eventfd2"},
    {.names = "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 "
              "readlink readlinkat getdents64 getcwd umask creat mkdir mkdirat rmdir unlink "
              "unlinkat rename renameat renameat2 execve"},
    {.names = "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait "
              "epoll_pwait epoll_pwait2"},
    /* NVIDIA's driver listens on a socket of its own, and does not start without it. */
    {.names = "bind listen accept accept4 shutdown sendto sendmsg recvfrom recvmsg getsockname "
              "getpeername getsockopt setsockopt"},
    {.names = "futex set_robust_list set_tid_address rseq arch_prctl prctl personality exit "
              "exit_group restart_syscall sched_yield sched_getaffinity sched_setaffinity "
              "sched_getparam sched_getscheduler sched_get_priority_min sched_get_priority_max "
              "getpriority getcpu"},
    {.names = "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend "
              "rt_sigtimedwait sigaltstack pause"},
    {.names = "clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times "
              "timerfd_create timerfd_settime timerfd_gettime timer_create timer_settime "
              "timer_delete"},
    {.names = "getpid getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups "
              "getpgrp capget getrlimit setrlimit getrusage getrandom sysinfo uname"},
    /* Only so that it fails with the other filter's error. */
    {.names = "connect"},
    {"prlimit64", {IS(0, 0)}},
    /* For write tracking. With this flag it cannot make the kernel wait inside a system call. */
    {"userfaultfd", {BITS(0, UFFD_USER_MODE_ONLY, UFFD_USER_MODE_ONLY)}},
    {"clone", {BITS(0, CLONE_THREAD, CLONE_THREAD)}},
    /* Before its version 3, Landlock lets a file that is opened for reading be emptied. */
    {"open", {BITS(1, O_ACCMODE | O_TRUNC, O_RDONLY)}},
    {"open", {BITS(1, O_ACCMODE, O_WRONLY)}},
    {"open", {BITS(1, O_ACCMODE, O_RDWR)}},
    {"openat", {BITS(2, O_ACCMODE | O_TRUNC, O_RDONLY)}},
    {"openat", {BITS(2, O_ACCMODE, O_WRONLY)}},
    {"openat", {BITS(2, O_ACCMODE, O_RDWR)}},
    /* Not datagrams, which reach an address without connect. */
    {"socket socketpair", {IS(0, AF_UNIX), BITS(1, SOCKET_TYPE, SOCK_STREAM)}},
    {"socket socketpair", {IS(0, AF_UNIX), BITS(1, SOCKET_TYPE, SOCK_SEQPACKET)}},
    /* rdma-core finds devices and routes through these. */
    {"socket", {IS(0, AF_NETLINK), IS(2, NETLINK_RDMA)}},
    {"socket", {IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)}},
};

/* A second filter, since libseccomp cannot make exceptions to a rule. */
static const struct rule refused[] = {
    /* A library that looks for a daemon expects to be turned away, not to find the call missing. */
    {.names = "connect"},
    /* A descriptor's owner gets signals, and a lease holds up whoever opens the file. */
    {"fcntl", {IS(1, F_SETOWN)}},
    {"fcntl", {IS(1, F_SETOWN_EX)}},
    {"fcntl", {IS(1, F_SETLEASE)}},
    {"ioctl", {IS(1, FIOSETOWN)}},
    {"ioctl", {IS(1, SIOCSPGRP)}},
    /* The server's log may be a terminal, and these would type into it or signal its users. */
    {"ioctl", {IS(1, TIOCSTI)}},
    {"ioctl", {IS(1, TIOCLINUX)}},
    {"ioctl", {IS(1, TIOCSPGRP)}},
    {"ioctl", {IS(1, TIOCSWINSZ)}},
    {"ioctl", {IS(1, FIOASYNC)}},
    {"fcntl", {IS(1, F_SETFL), BITS(2, O_ASYNC, O_ASYNC)}},
    /* No worker outlives the server. */
    {"prctl", {IS(0, PR_SET_PDEATHSIG)}},
};

static int add_rule(scmp_filter_ctx filter, uint32_t action, const struct rule *rule)
{
    unsigned test_count = (rule->tests[0].op != 0) + (rule->tests[1].op != 0);
    int status = 0;
    for (const char *rest = rule->names; *rest && !status; rest += strspn(rest, " ")) {
        char name[32];
        int length = (int)strcspn(rest, " ");
        snprintf(name, sizeof name, "%.*s", length, rest);
        rest += length;
        /* Negative for a call that this architecture or this libseccomp does not have. */
        int number = seccomp_syscall_resolve_name(name);
        if (number >= 0)
            status = seccomp_rule_add_array(filter, action, number, test_count, rule->tests);
    }
    return status;
}

static int load(uint32_t otherwise, uint32_t action, const struct rule *rules, size_t count,
                const struct rule *extra)
{
    scmp_filter_ctx filter = seccomp_init(otherwise);
    if (!filter)
        return -ENOSYS;
    int status = extra ? add_rule(filter, action, extra) : 0;
    for (size_t i = 0; i < count && !status; i++)
        status = add_rule(filter, action, &rules[i]);
    if (!status)
        status = seccomp_load(filter);
    seccomp_release(filter);
    return status;
}

int system_calls_restrict(void)
{
    const struct rule own_signals = {"kill tgkill", {IS(0, (uint32_t)getpid())}};
    int status = load(SCMP_ACT_ALLOW, SCMP_ACT_ERRNO(EACCES), refused, ARRAY_SIZE(refused), NULL);
    /* ENOSYS makes a library fall back to an older call, as from clone3 to clone. */
    return status ? status
                  : load(SCMP_ACT_ERRNO(ENOSYS), SCMP_ACT_ALLOW, allowed, ARRAY_SIZE(allowed),
                         &own_signals);
}

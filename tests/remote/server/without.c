/* without SYSTEM-CALL PROGRAM...: runs the program as on a kernel that lacks that call. */
#include <errno.h>
#include <seccomp.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (argc >= 3 && filter &&
        !seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), seccomp_syscall_resolve_name(argv[1]),
                          0) &&
        !seccomp_load(filter))
        execvp(argv[2], argv + 2);
    seccomp_release(filter);
    return 1;
}

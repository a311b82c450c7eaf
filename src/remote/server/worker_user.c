#include "remote/server/worker_user.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"

#define DEFAULT_NAME "kerf-worker"
/*
 * Neither distributions nor systemd give this id out, and a container's range still has it. Not
 * `nobody`, whose other daemons could then trace the workers and write their files.
 */
#define DEFAULT_ID 65521
#define GROUPS_MAX 16

bool worker_user_find(const char *name, struct worker_user *user)
{
    const struct passwd *account = getpwnam(name ? name : DEFAULT_NAME);
    if (account) {
        *user = (struct worker_user){account->pw_uid, account->pw_gid};
        return true;
    }
    char *end = NULL;
    long long id = name ? strtoll(name, &end, 10) : DEFAULT_ID;
    *user = (struct worker_user){(uid_t)id, (gid_t)id};
    return !name || (end != name && !*end && id >= 0 && id < UINT32_MAX);
}

/* Root is exempt from these limits, so nobody has set them with its workers in mind. */
static void lift_limits(void)
{
    static const int resources[] = {RLIMIT_MEMLOCK, RLIMIT_NPROC};
    for (size_t i = 0; i < ARRAY_SIZE(resources); i++) {
        struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
        if (setrlimit(resources[i], &limit) && getrlimit(resources[i], &limit) == 0)
            setrlimit(resources[i], &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
}

static int join_device_groups(const struct grants *grants)
{
    gid_t groups[GROUPS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < grants->count && count < GROUPS_MAX; i++) {
        struct stat file;
        if (grants->items[i].kind == GRANT_DEVICE && stat(grants->items[i].path, &file) == 0 &&
            file.st_gid && (!count || groups[count - 1] != file.st_gid))
            groups[count++] = file.st_gid;
    }
    return setgroups(count, groups);
}

/*
 * A worker that stays root keeps its way past file modes, since kerf may lie in somebody's home;
 * Landlock still bounds it. Without new privileges, exec brings none of the others back.
 */
static int drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_capget, &header, sets))
        return -errno;
    uint32_t kept = sets[0].permitted & (1U << CAP_DAC_OVERRIDE | 1U << CAP_IPC_LOCK);
    sets[0] = (struct __user_cap_data_struct){kept, kept, kept & sets[0].inheritable};
    sets[1] = (struct __user_cap_data_struct){0};
    return syscall(SYS_capset, &header, sets) ? -errno : 0;
}

int worker_user_become(struct worker_user user, const struct grants *grants)
{
    if (geteuid() == 0)
        lift_limits();
    if (user.uid != geteuid() &&
        (join_device_groups(grants) || setresgid(user.gid, user.gid, user.gid) ||
         setresuid(user.uid, user.uid, user.uid)))
        return -errno;
    return drop_capabilities();
}

/* For tests of the ledger: a private state folder, and processes that join one tenant in it. */
#ifndef KERF_TESTS_SHARE_TENANT_MEMBER_H
#define KERF_TESTS_SHARE_TENANT_MEMBER_H

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "share/tenant/tenant.h"
#include "support/unit.h"

#define BUDGET (1000 * MIB)

static char state_folder[] = "/tmp/kerf-test-XXXXXX";
static struct tenant *tenant;

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *at)
{
    return remove(path);
}

static inline void remove_state(void)
{
    nftw(state_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* The folder goes at exit, once a governor's thread has stopped using it. */
static inline int make_state(void **state)
{
    if (!mkdtemp(state_folder) || atexit(remove_state) ||
        setenv("KERF_STATE_DIR", state_folder, 1) || setenv("KERF_MEMORY", "1000M", 1))
        return -1;
    tenant = tenant_announce();
    return !tenant;
}

/* Ends the process on a failure, since children use it too. */
static inline struct tenant_device *join(void)
{
    static const uint8_t uuid[DEVICE_UUID_SIZE] = {1};
    struct problem problem = {"no device"};
    struct tenant_device *device =
        tenant_join(tenant, &problem) ? NULL : tenant_device(tenant, uuid, 0, 16 * GIB);
    if (!device) {
        fprintf(stderr, "%s\n", problem.text);
        _exit(99);
    }
    return device;
}

/* Runs `body` in a child that has not joined yet, and that cannot outlive the test. */
static inline pid_t spawn(void (*body)(uint64_t), uint64_t argument)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    tenant_after_fork(tenant);
    body(argument);
    _exit(0);
}

static inline void kill_and_reap(pid_t child)
{
    int status;
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static inline void assert_ends_well(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

/* Zeroed memory that children share. */
static inline void *shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(memory != MAP_FAILED);
    return memory;
}

static inline void assert_exactly_free(struct tenant_device *device, uint64_t bytes)
{
    assert_true(tenant_reserve(device, bytes));
    assert_false(tenant_reserve(device, 1));
    tenant_release(device, bytes);
}

#endif

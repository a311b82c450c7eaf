/*
 * Stops and kills a process at each system call of its start, and on both sides of each instruction
 * that writes to the ledger. Between two such writes, others cannot tell one moment from another.
 */
#include <string.h>
#include <sys/ptrace.h>

#include "share/tenant/tenant_state.h"

#include "share/tenant/member.h"

#define PIECE (100 * MIB)
#define SLOTS_WATCHED 4
#define WRITES_MAX 64

static void wait_for_tracer(void)
{
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL))
        _exit(77);
    raise(SIGSTOP);
}

/* Runs `body` up to its wait_for_tracer. */
static pid_t trace(void (*body)(uint64_t))
{
    int status;
    pid_t child = spawn(body, 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 77)
        MACHINE_LACKS("permission to use ptrace");
    assert_true(WIFSTOPPED(status));
    return child;
}

/* False once the child has ended, which it must do well. */
static bool advance(pid_t child, enum __ptrace_request how, unsigned steps)
{
    int status;
    while (steps--) {
        assert_int_equal(ptrace(how, child, NULL, NULL), 0);
        assert_int_equal(waitpid(child, &status, 0), child);
        if (!WIFSTOPPED(status)) {
            assert_int_equal(status, 0);
            return false;
        }
    }
    return true;
}

static void join_and_leave(uint64_t unused)
{
    wait_for_tracer();
    join();
    tenant_leave(tenant);
}

static void take_everything(uint64_t unused)
{
    if (!tenant_reserve(join(), BUDGET))
        _exit(1);
    raise(SIGSTOP);
}

static void be_refused(uint64_t unused)
{
    _exit(tenant_reserve(join(), 1));
}

static void a_start_or_an_exit_stopped_anywhere_holds_nobody_up_and_does_no_harm(void **state)
{
    unsigned calls = 0;
    for (pid_t slow; advance(slow = trace(join_and_leave), PTRACE_SYSCALL, 2 * calls); calls++) {
        int status;
        pid_t holder = spawn(take_everything, 0);
        assert_int_equal(waitpid(holder, &status, WUNTRACED), holder);
        assert_true(WIFSTOPPED(status));
        assert_false(advance(slow, PTRACE_CONT, 1));
        assert_ends_well(spawn(be_refused, 0));
        kill_and_reap(holder);
    }
    assert_true(calls > 20);
}

static void die_holding(uint64_t bytes)
{
    _exit(!tenant_reserve(join(), bytes));
}

/* Takes a dead process's memory back, then reserves and releases. */
static void reap_reserve_release(uint64_t unused)
{
    struct tenant_device *device = join();
    tenant_reserve(device, PIECE);
    wait_for_tracer();
    tenant_memory(device);
    if (!tenant_reserve(device, PIECE))
        _exit(1);
    tenant_release(device, 2 * PIECE);
    _exit(0);
}

static pid_t trace_beside_the_dead(void)
{
    pid_t child = trace(reap_reserve_release);
    assert_ends_well(spawn(die_holding, 3 * PIECE));
    return child;
}

struct picture {
    uint64_t head;
    struct stake stakes[SLOTS_WATCHED];
    struct ledger_member members[SLOTS_WATCHED];
};

static void take_picture(struct tenant_device *device, struct picture *picture)
{
    const struct ledger_device *shared = device->accounts[0].shared;
    picture->head = shared->head;
    memcpy(picture->stakes, shared->stakes, sizeof picture->stakes);
    memcpy(picture->members, tenant->levels[0].ledger.file->members, sizeof picture->members);
}

/* The numbers of the steps that change the ledger. */
static unsigned find_writes(struct tenant_device *device, unsigned steps[WRITES_MAX])
{
    struct picture before, after;
    unsigned count = 0;
    pid_t child = trace_beside_the_dead();
    take_picture(device, &before);
    for (unsigned step = 1; advance(child, PTRACE_SINGLESTEP, 1); step++, before = after) {
        take_picture(device, &after);
        if (memcmp((char *)&before, (char *)&after, sizeof before) != 0 && count < WRITES_MAX)
            steps[count++] = step;
    }
    assert_in_range(count, 10, WRITES_MAX - 1);
    assert_exactly_free(device, BUDGET);
    return count;
}

static void a_kill_after_any_write_gives_the_whole_budget_back(void **state)
{
    struct tenant_device *device = join();
    unsigned steps[WRITES_MAX];
    for (unsigned i = 0, count = find_writes(device, steps); i < count; i++) {
        pid_t child = trace_beside_the_dead();
        if (advance(child, PTRACE_SINGLESTEP, steps[i]))
            kill_and_reap(child);
        assert_exactly_free(device, BUDGET);
    }
}

static void a_stop_before_any_write_lets_others_go_on_and_resumes_rightly(void **state)
{
    struct tenant_device *device = join();
    unsigned steps[WRITES_MAX];
    for (unsigned i = 0, count = find_writes(device, steps); i < count; i++) {
        pid_t child = trace_beside_the_dead();
        assert_true(advance(child, PTRACE_SINGLESTEP, steps[i] - 1));
        struct tenant_memory memory = tenant_memory(device);
        assert_true(memory.used <= 2 * PIECE && memory.used % PIECE == 0);
        assert_exactly_free(device, memory.free);
        assert_true(tenant_reserve(device, MIB));
        assert_false(advance(child, PTRACE_CONT, 1));
        assert_exactly_free(device, BUDGET - MIB);
        tenant_release(device, MIB);
    }
}

int main(void)
{
    /* The first needs the ledger not to exist, so it comes before this process joins. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_start_or_an_exit_stopped_anywhere_holds_nobody_up_and_does_no_harm),
        cmocka_unit_test(a_kill_after_any_write_gives_the_whole_budget_back),
        cmocka_unit_test(a_stop_before_any_write_lets_others_go_on_and_resumes_rightly),
    };
    return cmocka_run_group_tests(tests, make_state, NULL);
}

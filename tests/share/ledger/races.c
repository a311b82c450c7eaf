/* One budget under processes that race, stop and die. */
#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "share/tenant/member.h"

#define RACERS 64
#define CROWD 300
/* Under a sanitizer, a fork takes several times as long. */
#ifdef KERF_SANITIZED
#define KILLS 100
#else
#define KILLS 1000
#endif
#define CHURNERS 4

static struct board {
    pthread_barrier_t start, finish;
    _Atomic uint64_t granted;
    _Atomic uint64_t held[CHURNERS]; /* never more than each really holds */
    atomic_bool over;
} * board;

static void expect_children(unsigned count)
{
    pthread_barrierattr_t shared;
    board = shared_memory(sizeof *board);
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board->start, &shared, count + 1);
    pthread_barrier_init(&board->finish, &shared, count + 1);
}

/* Also races to make the ledger, where there is none. */
static void take_all(uint64_t piece)
{
    pthread_barrier_wait(&board->start);
    struct tenant_device *device = join();
    while (tenant_reserve(device, piece))
        board->granted += piece;
    pthread_barrier_wait(&board->finish);
    pause();
}

static void racing_processes_get_exactly_the_budget(void **state)
{
    pid_t children[RACERS];
    for (int round = 0; round < 3; round++) {
        expect_children(RACERS);
        for (int i = 0; i < RACERS; i++)
            children[i] = spawn(take_all, 16 * KIB);
        pthread_barrier_wait(&board->start);
        pthread_barrier_wait(&board->finish);
        assert_int_equal(board->granted, BUDGET);
        for (int i = 0; i < RACERS; i++)
            kill_and_reap(children[i]);
    }
}

static void come_and_go(uint64_t unused)
{
    struct tenant_device *device = join();
    if (tenant_reserve(device, BUDGET)) {
        board->over |= board->granted++ != 0;
        sched_yield();
        board->granted--;
        tenant_release(device, BUDGET);
    }
    tenant_leave(tenant);
}

static void keep_coming(uint64_t times)
{
    while (times--)
        assert_ends_well(spawn(come_and_go, 0));
}

static void making_and_removing_the_ledger_never_splits_the_tenant(void **state)
{
    pid_t children[CHURNERS];
    expect_children(0);
    for (int i = 0; i < CHURNERS; i++)
        children[i] = spawn(keep_coming, KILLS / 10);
    for (int i = 0; i < CHURNERS; i++)
        assert_ends_well(children[i]);
    assert_false(board->over);
}

static void hold(uint64_t bytes)
{
    if (tenant_reserve(join(), bytes))
        board->granted += bytes;
    pthread_barrier_wait(&board->finish);
    pause();
}

static void a_crowd_joins_and_is_listed(void **state)
{
    static struct tenant_process processes[CROWD];
    pid_t children[CROWD];
    expect_children(CROWD);
    for (int i = 0; i < CROWD; i++)
        children[i] = spawn(hold, MIB);
    pthread_barrier_wait(&board->finish);
    struct tenant_device *device = join();
    assert_int_equal(tenant_processes(device, processes, CROWD), CROWD);
    int64_t difference = 0;
    for (int i = 0; i < CROWD; i++) {
        assert_int_equal(processes[i].memory, MIB);
        difference += processes[i].pid - children[i];
    }
    assert_int_equal(difference, 0);
    assert_exactly_free(device, BUDGET - CROWD * MIB);
    for (int i = 0; i < CROWD; i++)
        kill_and_reap(children[i]);
    assert_int_equal(tenant_memory(device).used, 0);
}

static pid_t holder_of(uint64_t bytes)
{
    expect_children(1);
    pid_t child = spawn(hold, bytes);
    pthread_barrier_wait(&board->finish);
    return child;
}

static void one_leaves_while_another_is_refused_and_a_third_gets_what_is_left(void **state)
{
    pid_t stays = holder_of(600 * MIB), leaves = holder_of(300 * MIB),
          refused = holder_of(500 * MIB);
    assert_int_equal(board->granted, 0);
    kill_and_reap(leaves);
    kill_and_reap(refused);
    assert_exactly_free(join(), 400 * MIB);
    kill_and_reap(stays);
}

static void hold_and_close_everything(uint64_t bytes)
{
    struct tenant_device *device = join();
    closefrom(3);
    board->over = tenant_reserve(device, BUDGET);
    hold(bytes);
}

static void closing_every_descriptor_loses_nobody_their_memory(void **state)
{
    struct tenant_device *device = join();
    assert_true(tenant_reserve(device, MIB));
    expect_children(1);
    pid_t child = spawn(hold_and_close_everything, 99 * MIB);
    pthread_barrier_wait(&board->finish);
    assert_false(board->over);
    assert_exactly_free(device, 900 * MIB);
    kill_and_reap(child);
    tenant_release(device, MIB);
}

static void hold_and_fork(uint64_t bytes)
{
    tenant_reserve(join(), bytes);
    if (fork() == 0) {
        tenant_after_fork(tenant);
        pthread_barrier_wait(&board->start);
        pthread_barrier_wait(&board->finish);
        _exit(0);
    }
    pause();
}

static void a_forked_child_does_not_keep_its_dead_parents_memory(void **state)
{
    expect_children(1);
    pid_t parent = spawn(hold_and_fork, BUDGET);
    pthread_barrier_wait(&board->start);
    kill_and_reap(parent);
    uint64_t used = tenant_memory(join()).used;
    pthread_barrier_wait(&board->finish);
    assert_int_equal(used, 0);
}

/* A timer picks the moment, since a signal from the parent would wait for the scheduler. */
static void signal_self_soon(int number, uint64_t *seed)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    struct itimerspec when = {.it_value = clock_timespec(1 + random_below(seed, 300 * NS_PER_US))};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &when, NULL))
        _exit(1);
}

/* Even slots get killed, and odd ones stopped; a quarter of them while they are still joining. */
static void churn(uint64_t seed)
{
    _Atomic uint64_t *believed = &board->held[seed % CHURNERS];
    int fate = seed % 2 ? SIGSTOP : SIGKILL;
    if (random_below(&seed, 4))
        join();
    signal_self_soon(fate, &seed);
    for (struct tenant_device *device = join();;) {
        uint64_t bytes = random_below(&seed, BUDGET / 2), held = *believed;
        if (random_below(&seed, 2) && tenant_reserve(device, bytes)) {
            *believed = held + bytes;
        } else {
            *believed = 0;
            tenant_release(device, held);
        }
    }
}

static void a_thousand_kills_and_stops_lose_nothing(void **state)
{
    struct tenant_device *device = join();
    pid_t stopped[2] = {0};
    expect_children(0);
    for (uint64_t round = 0; round < KILLS; round++) {
        int status;
        pid_t killed = spawn(churn, 2 * round), *paused = &stopped[round % 2];
        if (*paused)
            kill_and_reap(*paused);
        board->held[(2 * round + 1) % CHURNERS] = 0;
        *paused = spawn(churn, 2 * round + 1);
        assert_true(waitpid(killed, &status, 0) == killed && WIFSIGNALED(status));
        assert_true(waitpid(*paused, &status, WUNTRACED) == *paused && WIFSTOPPED(status));
        board->held[2 * round % CHURNERS] = 0;

        struct tenant_memory memory = tenant_memory(device);
        assert_in_range(memory.used, board->held[1] + board->held[3], BUDGET);
        assert_exactly_free(device, memory.free);
    }
    kill_and_reap(stopped[0]);
    kill_and_reap(stopped[1]);
    assert_exactly_free(device, BUDGET);
}

static void sizes_near_the_top_do_not_wrap_the_count(void **state)
{
    struct tenant_device *device = join();
    assert_true(tenant_reserve(device, MIB));
    assert_false(tenant_reserve(device, UINT64_MAX));
    assert_false(tenant_reserve(device, UINT64_MAX - MIB + 1));
    tenant_charge(device, UINT64_MAX);
    assert_int_equal(tenant_memory(device).used, MIB);
    tenant_release(device, UINT64_MAX);
    assert_exactly_free(device, BUDGET);
}

int main(void)
{
    /* The first two need the ledger not to exist, so they come before this process joins. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(racing_processes_get_exactly_the_budget),
        cmocka_unit_test(making_and_removing_the_ledger_never_splits_the_tenant),
        cmocka_unit_test(a_crowd_joins_and_is_listed),
        cmocka_unit_test(one_leaves_while_another_is_refused_and_a_third_gets_what_is_left),
        cmocka_unit_test(closing_every_descriptor_loses_nobody_their_memory),
        cmocka_unit_test(a_forked_child_does_not_keep_its_dead_parents_memory),
        cmocka_unit_test(a_thousand_kills_and_stops_lose_nothing),
        cmocka_unit_test(sizes_near_the_top_do_not_wrap_the_count),
    };
    return cmocka_run_group_tests(tests, make_state, NULL);
}

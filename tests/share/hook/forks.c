/* Forks while other threads are inside the hook, over the driver that does nothing. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "quota.h"

static atomic_bool done;

static void *churn(void *context)
{
    CUdeviceptr address;
    cuCtxSetCurrent(context);
    while (!done)
        if (!cuMemAlloc(&address, KIB))
            cuMemFree(address);
    return NULL;
}

static void a_child_finds_no_lock_held_and_gives_back_what_it_took(void **state)
{
    CUcontext context;
    pthread_t thread;
    assert_ok(cuCtxGetCurrent(&context));
    assert_ok(pthread_create(&thread, NULL, churn, context));
    for (int round = 0; round < 50; round++) {
        int status;
        pid_t child = fork();
        if (!child) {
            CUdeviceptr address;
            _exit(cuMemAlloc(&address, QUOTA / 2));
        }
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    done = 1;
    pthread_join(thread, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        QUOTA_TEST(a_child_finds_no_lock_held_and_gives_back_what_it_took),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

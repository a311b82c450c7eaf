/* The end of a handle waits for the device, and that of a plan which has outlived it does not. */
#include <stdatomic.h>
#include <unistd.h>

#include "building.h"
#include "support.h"

static atomic_bool is_done, may_end;

static void linger(void *unused)
{
    usleep(20000);
    is_done = true;
}

static void block(void *unused)
{
    while (!may_end)
        usleep(1000);
}

static void make_plan(void *with)
{
    const int64_t dims[] = {1, 1, 1, 4};
    int64_t size;
    void *copy = building_pointwise(DNN_POINTWISE_IDENTITY, building_tensor(1, dims, 0), NULL,
                                    building_tensor(2, dims, 0));
    CHECK(building_plan(with, 1, &copy, &size));
}

void test_handles(void)
{
    for (int round = 0; round < 4; round++) {
        void *own;
        is_done = may_end = false;
        OK(cudnnCreate(&own));
        if (round % 2)
            make_plan(own);
        OK(driver.cuLaunchHostFunc(NULL, linger, NULL) || cudnnDestroy(own));
        CHECK(is_done);

        OK(driver.cuLaunchHostFunc(NULL, block, NULL) || building_end());
        make_plan(handle);
        may_end = true;
        OK(building_end() || driver.cuCtxSynchronize());
    }
}

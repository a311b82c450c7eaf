/* The life of a plan, and its misuse. Run by test_fft.py. */
#include <complex.h>
#include <string.h>

#include <libs/fft/calls.h>

#include "libs/fft/device.h"

enum {
    COUNT = 24,
    PRIME = 1009
};

/* The transform of a signal that has a 1 in its second place starts with the last axis's root. */
static void expect_root(int plan, int length)
{
    float complex signal[COUNT] = {0, 1};
    void *memory = device_new(signal, sizeof signal), *result = device_new(NULL, sizeof signal);
    EXPECT(!cufftExecC2C(plan, memory, result, FFT_FORWARD));
    device_read(signal, result, sizeof signal);
    EXPECT(cabs(signal[1] - cexp(-2 * 3.14159265358979 * I / length)) < 1e-6);
    EXPECT(!cufftDestroy(plan));
}

static int created(void)
{
    int plan;
    EXPECT(!cufftCreate(&plan));
    return plan;
}

#define EACH_CALL(form, length, ...)                                                               \
    do {                                                                                           \
        int plan;                                                                                  \
        size_t sizes[4] = {1, 2, 3, 4};                                                            \
        EXPECT(!cufftPlan##form(&plan, __VA_ARGS__));                                              \
        expect_root(plan, length);                                                                 \
        EXPECT(!cufftEstimate##form(__VA_ARGS__, &sizes[0]));                                      \
        EXPECT(!cufftGetSize##form(plan = created(), __VA_ARGS__, &sizes[1]));                     \
        EXPECT(!cufftMakePlan##form(plan, __VA_ARGS__, &sizes[2]));                                \
        EXPECT(!cufftGetSize(plan, &sizes[3]) && !memcmp(sizes, sizes + 1, 3 * sizeof *sizes));    \
        expect_root(plan, length);                                                                 \
    } while (0)

static void every_way_to_plan_agrees(void)
{
    EACH_CALL(1d, 12, 12, FFT_C2C, 2);
    EACH_CALL(2d, 8, 3, 8, FFT_C2C);
    EACH_CALL(3d, 4, 2, 3, 4, FFT_C2C);
    EACH_CALL(Many, 6, 2, (int[]){2, 6}, (int[]){2, 6}, 1, 12, (int[]){2, 6}, 1, 12, FFT_C2C, 2);
    int plan = created();
    size_t size;
    EXPECT(
        !cufftMakePlanMany64(plan, 1, (long long[]){3}, NULL, 0, 0, NULL, 0, 0, FFT_C2C, 8, &size));
    expect_root(plan, 3);
}

static void real_transforms_undo_each_other_in_a_graph(void)
{
    double signal[6] = {1, 2, 3, 5};
    void *memory = device_new(signal, sizeof signal);
    int forward, inverse;
    EXPECT(!cufftPlan1d(&forward, 4, FFT_D2Z, 1) && !cufftPlan1d(&inverse, 4, FFT_Z2D, 1));
    CUstream stream = device_capture();
    EXPECT(!cufftSetStream(forward, stream) && !cufftSetStream(inverse, stream));
    EXPECT(!cufftExecD2Z(forward, memory, memory) && !cufftExecZ2D(inverse, memory, memory));
    device_replay(stream, 2);
    device_read(signal, memory, sizeof signal);
    EXPECT(signal[0] == 16 && signal[3] == 80 && !cufftDestroy(forward) && !cufftDestroy(inverse));
}

static size_t free_memory(void)
{
    size_t free, total;
    EXPECT(!cu.cuCtxSynchronize() && !cu.cuMemGetInfo_v2(&free, &total));
    return free;
}

static void a_work_area_is_device_memory(void)
{
    int plan;
    size_t before = free_memory(), size;
    EXPECT(!cufftPlan1d(&plan, PRIME, FFT_C2C, 1000) && !cufftGetSize(plan, &size));
    EXPECT(size && before - free_memory() >= size);
    EXPECT(!cufftDestroy(plan) && free_memory() == before);
    EXPECT(cufftPlan1d(&plan, PRIME, FFT_C2C, 1 << 29) == FFT_ALLOC_FAILED);

    void *memory = device_new(NULL, PRIME * sizeof(float complex));
    EXPECT(!cufftSetAutoAllocation(plan = created(), 0));
    EXPECT(!cufftMakePlan1d(plan, PRIME, FFT_C2C, 1, &size));
    EXPECT(cufftExecC2C(plan, memory, memory, FFT_FORWARD) == FFT_NO_WORKSPACE);
    EXPECT(!cufftDestroy(plan));
}

static void bad_arguments_get_a_status(void)
{
    int plan = created(), n[] = {4, 4, 4, 4};
    size_t size;
    char *memory = device_new(NULL, 1024);
    long long huge[] = {1LL << 62, 1LL << 62};
    EXPECT(cufftExecC2C(plan, memory, memory, FFT_FORWARD) == FFT_INVALID_PLAN);
    EXPECT(cufftMakePlan1d(plan, 0, FFT_C2C, 1, &size) == FFT_INVALID_SIZE);
    EXPECT(cufftMakePlan2d(plan, 4, -4, FFT_C2C, &size) == FFT_INVALID_SIZE);
    EXPECT(cufftMakePlan1d(plan, 4, 7, 1, &size) == FFT_INVALID_TYPE);
    EXPECT(cufftMakePlanMany(plan, 4, n, n, 1, 4, n, 1, 4, FFT_C2C, 1, &size) == FFT_INVALID_VALUE);
    EXPECT(cufftMakePlanMany(plan, 1, n, n, 0, 4, n, 1, 4, FFT_C2C, 1, &size) == FFT_INVALID_VALUE);
    EXPECT(cufftMakePlanMany(plan, 1, n, n, 1, 4, n, 1, 0, FFT_C2C, 2, &size) == FFT_INVALID_VALUE);
    EXPECT(cufftGetSizeMany64(plan, 2, huge, NULL, 1, 1, NULL, 1, 1, FFT_C2C, 1, &size) ==
           FFT_INVALID_SIZE);
    EXPECT(cufftGetSizeMany64(plan, 2, (long long[]){2, 2}, huge, 4, 1, huge, 4, 1, FFT_C2C, 1,
                              &size) == FFT_INVALID_VALUE);
    EXPECT(!cufftMakePlan1d(plan, 4, FFT_C2C, 1, &size));
    EXPECT(cufftMakePlan1d(plan, 8, FFT_C2C, 1, &size) == FFT_INVALID_PLAN);
    EXPECT(cufftExecC2C(plan, memory, memory, 0) == FFT_INVALID_VALUE);
    EXPECT(cufftExecC2C(plan, NULL, memory, FFT_FORWARD) == FFT_INVALID_VALUE);
    EXPECT(cufftExecC2C(plan, memory + 4, memory, FFT_FORWARD) == FFT_INVALID_VALUE);
    EXPECT(cufftExecR2C(plan, memory, memory) == FFT_INVALID_PLAN);
    EXPECT(!cufftDestroy(plan) && cufftDestroy(plan) == FFT_INVALID_PLAN);
    EXPECT(cufftExecC2C(plan, memory, memory, FFT_FORWARD) == FFT_INVALID_PLAN);
    EXPECT(!cufftDestroy(FFT_NO_PLAN));
    EXPECT(cufftSetStream(123456, NULL) == FFT_INVALID_PLAN && !cu.cuCtxSynchronize());
}

/* One of the three addresses is the host's. */
static void stray(const char *which)
{
    static float complex host[PRIME * 16] = {1};
    void *memory = device_new(host, sizeof host);
    int plan;
    EXPECT(!cufftPlan1d(&plan, PRIME, FFT_C2C, 1));
    EXPECT(strcmp(which, "work") != 0 || !cufftSetWorkArea(plan, host));
    EXPECT(!cufftExecC2C(plan, strcmp(which, "input") ? memory : host,
                         strcmp(which, "output") ? memory : host, FFT_FORWARD));
    EXPECT(cu.cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS && host[0] == 1 && host[20] == 0);
}

int main(int argc, char **argv)
{
    device_start();
    if (argc > 1 && !strcmp(argv[1], "memory")) {
        a_work_area_is_device_memory();
    } else if (argc > 1) {
        stray(argv[1]);
    } else {
        every_way_to_plan_agrees();
        real_transforms_undo_each_other_in_a_graph();
        bad_arguments_get_a_status();
        device_free_all();
    }
    puts("passed");
    return 0;
}

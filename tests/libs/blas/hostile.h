/* Makes a call of any routine from some bytes, and runs it on a small device. */
#ifndef KERF_TESTS_LIBS_BLAS_HOSTILE_H
#define KERF_TESTS_LIBS_BLAS_HOSTILE_H

#include <string.h>

#include "base/macros.h"
#include "libs/blas/compute/run.h"
#include "libs/blas/exported.h"
#include "libs/blas/lt/plan.h"

enum {
    MEMORY_SIZE = 2048,
    GUARD = 64 * 1024,
    HOSTILE_BYTES = 192
};

static _Alignas(16) char arena[GUARD + MEMORY_SIZE + GUARD];
static char *const memory = arena + GUARD;

static bool allows(const struct native_device *device, uint64_t address, uint64_t size,
                   bool writing)
{
    return address >= (uintptr_t)memory && address + size <= (uintptr_t)memory + MEMORY_SIZE;
}

static void written(const struct native_device *device, uint64_t address, uint64_t size)
{
    if (!allows(device, address, size, true))
        __builtin_trap();
}

static bool is_aborted(const struct native_device *device)
{
    return false;
}

/* Mostly the usual value. */
static int64_t pick(const uint8_t **bytes, int64_t usual)
{
    static const int64_t odd[] = {-3, -1, 0, 0, 1, 2, 5, 40, INT32_MAX, INT64_MAX, INT64_MIN};
    uint8_t byte = *(*bytes)++;
    return byte < ARRAY_SIZE(odd) ? odd[byte] : usual;
}

static int64_t below(const uint8_t **bytes, int end)
{
    return *(*bytes)++ % end;
}

static void *somewhere(const uint8_t **bytes)
{
    return memory + below(bytes, 256) * MEMORY_SIZE / 256;
}

static int plan_product(struct blas_task *task, const uint8_t **bytes)
{
    static const int types[][2] = {{CUDA_R_32F, CUDA_R_32F},
                                   {CUDA_R_16F, CUDA_R_16F},
                                   {CUDA_R_8F_E4M3, CUDA_R_16BF},
                                   {CUDA_R_4F_E2M1, CUDA_R_32F}};
    static const int epilogues[] = {1, 1, 4, 6, 134, 152, 164, 208, 256, 512};
    const int *type = types[below(bytes, 4)];
    struct lt_product product = {lt_matmul_of(68, CUDA_R_32F), .layouts[0].tag = 0};
    struct lt_matmul *matmul = &product.matmul;
    matmul->trans_a = task->trans_a;
    matmul->pointer_mode = 1 + (int)below(bytes, 2);
    matmul->epilogue = epilogues[below(bytes, ARRAY_SIZE(epilogues))];
    matmul->auxiliary_step = pick(bytes, 128);
    matmul->scale_modes[0] = matmul->scale_modes[1] = type[0] == CUDA_R_4F_E2M1 ? 1
                                                      : type[0] == CUDA_R_8F_E4M3
                                                          ? (int)below(bytes, 4)
                                                          : 0;
    void *addresses[LT_ADDRESSES] = {0};
    for (int i = 0; i < (lt_is_narrow(type[0]) ? LT_SCALES_FOUND : LT_SCALE_A); i++)
        addresses[i] = somewhere(bytes);
    const int64_t shapes[][2] = {
        {task->trans_a ? task->k : task->m, task->trans_a ? task->m : task->k},
        {task->k, task->n},
        {task->m, task->n},
        {task->m, task->n}};
    int order = below(bytes, 4) == 0;
    for (int i = 0; i < 4; i++) {
        product.layouts[i] = lt_layout_of(type[i / 2], shapes[i][0], shapes[i][1], pick(bytes, 6));
        product.layouts[i].order = order;
    }
    int status = lt_plan_product(task, &product, addresses);
    for (int role = 0; role <= BLAS_D; role++)
        task->operands[role].address = somewhere(bytes);
    return status ? status : blas_finish_plan(task) != NULL;
}

static int plan_routine(struct blas_task *task, const uint8_t **bytes)
{
    enum blas_routine routine = task->routine;
    if (!is_exported(routine, task->type))
        return BLAS_NOT_SUPPORTED;
    task->trans_a *= routine != BLAS_GETRI && routine != BLAS_MATINV;
    for (int role = 0; role <= BLAS_INFO; role++)
        task->operands[role] = (struct blas_operand){somewhere(bytes), pick(bytes, 6),
                                                     pick(bytes, 8), .type = BLAS_IMPLIED};
    return blas_plan(task, &(const char *){0});
}

/* `bytes` has HOSTILE_BYTES. Returns -1 for a call that is not queued. */
static int run_hostile(const uint8_t *bytes)
{
    static const int types[] = {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};
    struct blas_task task = {.name = "a test", .has_device_scalars = true};
    int64_t routine = below(&bytes, BLAS_ROUTINES + 15);
    task.routine = routine < BLAS_MATMUL ? routine : BLAS_MATMUL;
    task.type = types[below(&bytes, 4)];
    task.has_lists = below(&bytes, 32) == 0;
    task.batch = below(&bytes, 2) + 1;
    int *const choices[] = {&task.trans_a, &task.trans_b, &task.side, &task.fill, &task.diagonal};
    for (size_t i = 0; i < ARRAY_SIZE(choices); i++)
        *choices[i] = (int)pick(&bytes, below(&bytes, i < 2 ? 3 : 2));
    int64_t *const sizes[] = {&task.m, &task.n, &task.k, &task.below, &task.above};
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
        *sizes[i] = pick(&bytes, below(&bytes, i < 3 ? 6 : 2) + 1);
    /* A vector that stands still may have any length, which is no fault but takes long. */
    if (task.routine < BLAS_FIRST_WITH_MATRIX)
        task.n %= MEMORY_SIZE;
    if ((task.routine == BLAS_MATMUL ? plan_product : plan_routine)(&task, &bytes) || !task.batch ||
        run_is_too_large(&task))
        return -1;
    return run_task(&task, &(struct native_device){allows, written, is_aborted, true});
}

#endif

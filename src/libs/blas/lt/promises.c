#include "libs/blas/lt/promises.h"

#include <pthread.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"

enum {
    BIAS_ALIGNMENT = 16,
    WORKSPACE_ALIGNMENT = 256,
    /* Beyond these a kernel's grid may be too large, which only its launch finds. */
    SIZE_MOST = 1 << 20,
    BATCH_MOST = UINT16_MAX
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct promise {
    uint64_t key, workspace_size;
    uint32_t alignments[4];
} promises[1024];

static bool is_aligned(const void *address, uint32_t alignment)
{
    return address && alignment && (uintptr_t)address % alignment == 0;
}

static bool is_modest(const struct lt_layout *layout)
{
    return (uint64_t)(layout->rows | layout->columns | layout->step) < SIZE_MOST &&
           layout->batch <= BATCH_MOST && !layout->has_lists;
}

/* It has at most a bias and an activation. A heuristic need not look at any address. */
static bool is_plain(struct lt_request request)
{
    const struct lt_matmul *matmul = &request.product->matmul;
    const struct lt_layout *layouts = request.product->layouts;
    for (int at = LT_BIAS_ADDRESS + 1; at < LT_ADDRESSES; at++)
        if (request.addresses[at])
            return false;
    for (int i = 0; i < 4; i++)
        if (!is_modest(&layouts[i]) || matmul->scale_modes[i])
            return false;
    return matmul->pointer_mode == LT_HOST_SCALARS &&
           !(matmul->epilogue & ~(LT_NO_EPILOGUE | LT_BIAS | LT_RELU | LT_GELU)) &&
           (!(matmul->epilogue & LT_BIAS) ||
            is_aligned(request.addresses[LT_BIAS_ADDRESS], BIAS_ALIGNMENT)) &&
           memcmp(&layouts[2], &layouts[3], sizeof *layouts) == 0;
}

static uint64_t key_of(struct lt_request request, const struct lt_algorithm *choice)
{
    uint64_t seed = hash_bytes((uintptr_t)request.handle, request.product, sizeof *request.product);
    return hash_bytes(seed, choice, sizeof *choice);
}

void lt_promise(struct lt_request request, const struct lt_preference *preference,
                const struct lt_heuristic *best)
{
    if (best->state || !is_plain(request))
        return;
    struct promise promise = {.key = key_of(request, &best->algorithm),
                              .workspace_size = best->workspace_size};
    memcpy(promise.alignments, preference->alignments, sizeof promise.alignments);
    pthread_mutex_lock(&lock);
    promises[promise.key % ARRAY_SIZE(promises)] = promise;
    pthread_mutex_unlock(&lock);
}

bool lt_is_promised(struct lt_request request, const struct lt_algorithm *choice,
                    const void *const matrices[4], const void *workspace, size_t size)
{
    /* Not every algorithm can write to another matrix than C. */
    if (matrices[2] != matrices[3] || !is_plain(request))
        return false;
    uint64_t key = key_of(request, choice);
    pthread_mutex_lock(&lock);
    struct promise promise = promises[key % ARRAY_SIZE(promises)];
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < 4; i++)
        if (!is_aligned(matrices[i], promise.alignments[i]))
            return false;
    return promise.key == key && size >= promise.workspace_size &&
           (!size || is_aligned(workspace, WORKSPACE_ALIGNMENT));
}

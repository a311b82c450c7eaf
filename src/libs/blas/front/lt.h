/* cuBLASLt. Descriptors are plain memory of the caller's process, so they never cost a round trip.
 */
#ifndef KERF_LIBS_BLAS_FRONT_LT_H
#define KERF_LIBS_BLAS_FRONT_LT_H

#include <cuda.h>

#include "libs/blas/lt_abi.h"
#include "libs/blas/task.h"

/* Each fits the room that a caller of the Init calls gives it. */
struct lt_matmul {
    int32_t compute, scale_type, pointer_mode, transa, transb, transc, epilogue, bias_type,
        sm_target;
    int8_t fast_accumulation;
    uint64_t bias;
    int64_t bias_stride;
};

struct lt_layout {
    int32_t type, order, batch;
    int64_t rows, columns, step, stride;
};

struct lt_preference {
    uint32_t search_mode, reductions, alignments[4];
    float waves;
    uint64_t workspace_size, implementations;
};

enum lt_kind {
    LT_MATMUL,
    LT_LAYOUT,
    LT_PREFERENCE
};

/* lt_descriptors.c. `initial` is a descriptor of that kind. */
struct lt_matmul lt_matmul_of(int compute, int scale_type);
struct lt_layout lt_layout_of(int type, uint64_t rows, uint64_t columns, int64_t step);
struct lt_preference lt_preference_of(void);
int lt_init(void *room, size_t room_size, const void *initial, size_t size);
int lt_create(void **descriptor, const void *initial, size_t size);
int lt_destroy(void *descriptor);
int lt_set(enum lt_kind kind, void *descriptor, int attribute, const void *value, size_t size);
int lt_get(enum lt_kind kind, const void *descriptor, int attribute, void *value, size_t size,
           size_t *written);

/* lt_matmul.c. Both lists are of A, B, C and D. */
int lt_open(void **handle);
int lt_heuristic(const void *handle, const struct lt_matmul *matmul,
                 const struct lt_layout *const layouts[4], int wanted, struct lt_heuristic *results,
                 int *count);
int lt_multiply(const void *handle, const struct lt_matmul *matmul,
                const struct lt_layout *const layouts[4], const void *const matrices[4],
                const void *alpha, const void *beta, CUstream stream);

#endif

/*
 * cuBLASLt's descriptors. A program may keep one in memory of its own and copy it, so they are
 * plain data on every device, and travel with the call that uses them. Any thread.
 */
#ifndef KERF_LIBS_BLAS_LT_DESCRIPTORS_H
#define KERF_LIBS_BLAS_LT_DESCRIPTORS_H

#include <stdbool.h>

#include "libs/blas/abi.h"

/* Each is also the tag that such an object starts with. */
enum lt_kind {
    LT_HANDLE = 0xb1a0,
    LT_MATMUL,
    LT_LAYOUT,
    LT_PREFERENCE,
    LT_TRANSFORM,
    LT_ALGORITHM,
};

enum lt_address {
    LT_BIAS_ADDRESS,
    LT_AUXILIARY_ADDRESS,
    LT_SCALE_A,
    LT_SCALE_B,
    LT_SCALE_C,
    LT_SCALE_D,
    LT_SCALE_AUXILIARY,
    LT_LARGEST_D,
    LT_LARGEST_AUXILIARY,
    LT_SCALES_FOUND,
    LT_ADDRESSES
};

/*
 * These are on the wire. None has padding, since their bytes say whether two calls are equal, and
 * each fits the room that a caller of the Init calls gives it.
 */
struct lt_matmul {
    uint16_t tag;
    int8_t fast_accumulation, unused;
    int32_t compute, scale_type, pointer_mode, trans_a, trans_b, trans_c, fill, epilogue, sm_target;
    int32_t bias_type, auxiliary_type;
    int32_t scale_modes[6]; /* of A, B, C, D, the auxiliary matrix, and the scales that it finds */
    int64_t bias_stride, auxiliary_step, auxiliary_stride, alpha_stride;
    void *addresses[LT_ADDRESSES];
};

struct lt_layout {
    uint16_t tag, unused[3];
    int32_t type, order, batch, has_lists;
    int64_t rows, columns, step, stride, plane_offset;
};

struct lt_preference {
    uint16_t tag, unused;
    uint32_t search_mode, reductions, alignments[4];
    float waves;
    uint64_t workspace_size, implementations;
};

struct lt_transform {
    uint16_t tag, unused;
    int32_t scale_type, pointer_mode, trans_a, trans_b;
};

/* Its addresses are null: they go beside it, where a server can check them. */
struct lt_product {
    struct lt_matmul matmul;
    struct lt_layout layouts[4];
};

/* A layout that the program left out has no tag. */
struct lt_sum {
    struct lt_layout layouts[3];
    struct lt_transform transform;
    int32_t unused;
};

struct lt_attribute {
    enum lt_kind kind;
    int number;
    size_t offset, size;
};

/* attributes.c. The list ends with a size of 0. */
extern const struct lt_attribute lt_attributes[];
/* What each kind is until an attribute is set. */
struct lt_matmul lt_matmul_of(int compute, int scale_type);
struct lt_layout lt_layout_of(int type, uint64_t rows, uint64_t columns, int64_t step);
struct lt_preference lt_preference_of(void);
struct lt_transform lt_transform_of(int scale_type);

/* descriptors.c. A new object is zero but for its tag, or NULL. */
void *lt_new(enum lt_kind kind, size_t size);
/* Safe for a stale or made-up pointer. */
bool lt_is(enum lt_kind kind, const void *object);
int lt_set(enum lt_kind kind, void *object, int attribute, const void *value, size_t size);
int lt_get(enum lt_kind kind, const void *object, int attribute, void *value, size_t size,
           size_t *written);
/* Gives out a value as a GetAttribute call does. */
int lt_tell(const void *known, size_t known_size, void *value, size_t size, size_t *written);

#endif

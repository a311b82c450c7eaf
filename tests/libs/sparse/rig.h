/*
 * Small random matrices, their forms on the device, and plain loops to compare with. Numbers are
 * small integers, so every type computes products exactly.
 */
#ifndef KERF_TESTS_LIBS_SPARSE_RIG_H
#define KERF_TESTS_LIBS_SPARSE_RIG_H

#include <complex.h>
#include <libs/sparse/calls.h>

#include "cuda/open.h"
#include "libs/numbers/numbers.h"
#include "support/unit.h"

#define OK(call) assert_int_equal(call, 0)
#define ONE_OF(...) ((const int[]){__VA_ARGS__})[draw(ARRAY_SIZE(((const int[]){__VA_ARGS__})))]
#define ANY_LETTER ONE_OF(CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F)
/* An older call, for a type. */
#define TYPED(type, name)                                                                          \
    ((type) == CUDA_R_32F   ? cusparseS##name                                                      \
     : (type) == CUDA_R_64F ? cusparseD##name                                                      \
     : (type) == CUDA_C_32F ? cusparseC##name                                                      \
                            : cusparseZ##name)

/* Declares `i` and `j`. */
#define for_each_cell(grid)                                                                        \
    for (int i = 0; i < (grid).rows; i++)                                                          \
        for (int j = 0; j < (grid).columns; j++)

#define RIG_CALLS(X)                                                                               \
    X(cuInit)                                                                                      \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuCtxSetCurrent)                                                                             \
    X(cuCtxSynchronize)                                                                            \
    X(cuMemAlloc_v2)                                                                               \
    X(cuMemFree_v2)                                                                                \
    X(cuMemcpyHtoD_v2)                                                                             \
    X(cuMemcpyDtoH_v2)                                                                             \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy_v2)                                                                          \
    X(cuStreamBeginCapture_v2)                                                                     \
    X(cuStreamEndCapture)                                                                          \
    X(cuGraphInstantiateWithFlags)                                                                 \
    X(cuGraphLaunch)                                                                               \
    X(cuGraphDestroy)                                                                              \
    X(cuGraphExecDestroy)

enum {
    SIDE = 12,
    ROOM = 2 * (SIDE + 1) * (SIDE + 1)
};

extern struct rig_driver {
    RIG_CALLS(CUDA_MEMBER)
} cu;
extern void *handle;

struct grid {
    int rows, columns;
    double complex at[SIDE][SIDE];
};

struct layout {
    int format, type, index, base;
    int height, width, order; /* of a block; the height is also that of a slice */
};

/* The arrays of a sparse matrix, on the host and on the device. */
struct sparse {
    struct layout layout;
    int rows, columns, count, ell_columns;
    struct list {
        int count;
        double complex at[ROOM];
    } lists[3];
    void *major, *minor, *values;
};

struct dense {
    int rows, columns, leading, type, order;
    void *values;
};

void rig_start(void);
/* Runs `once` many times, in both pointer modes, and frees what each run has made. */
void rig_repeat(void (*once)(void));
int draw(int bound);
double complex draw_number(int type);

struct grid grid_draw(int rows, int columns, int type, int percent);
struct grid grid_apply(struct grid grid, int operation);
struct grid grid_times(struct grid a, struct grid b);
struct grid grid_sum(double complex alpha, struct grid a, double complex beta, struct grid b);

/* Memory that nothing has written. */
void *fresh(size_t size);
void *upload(const double complex *numbers, int count, int type);
/* Each lies where the pointer mode says. */
const void *scalar(double complex value, int type);
void *result_place(void);
double complex result_of(const void *place, int type);
void expect_numbers(const void *device, const double complex *wanted, int count, int type);

struct layout layout_draw(int format, int type);
/* With 32-bit indices, for the older calls. */
struct layout layout_legacy(int format, int type, int height, int width);
/* The entries are where `pattern` is not zero. */
struct sparse sparse_of(struct grid values, struct grid pattern, struct layout layout);
/* The same sizes, with fresh arrays. */
struct sparse sparse_blank(struct sparse like);
void expect_sparse(const struct sparse *got, const struct sparse *wanted);

struct dense dense_of(struct grid grid, int type, int order);
/* Also that the space between its lines is as it was. */
void expect_dense(struct dense dense, struct grid wanted);

/* These descriptors end with the run. */
void *sparse_descr(const struct sparse *sparse);
void *settings_descr(const struct sparse *sparse);
void *dense_descr(struct dense dense);
void *vector_descr(struct dense dense);
void *until_end(void *descr, int (*destroy)(void *));
void *empty_descr(int (*create)(void **), int (*destroy)(void *));

#define RIG_CASES(X)                                                                               \
    X(spmv_takes_every_format_and_type)                                                            \
    X(spmm_takes_every_format_order_and_type)                                                      \
    X(batches_share_or_step_through_their_operands)                                                \
    X(sddmm_changes_only_the_entries_that_there_are)                                               \
    X(block_products_match)                                                                        \
    X(vector_operations_match)                                                                     \
    X(a_captured_product_outlives_its_descriptors)                                                 \
    X(spgemm_gives_a_sorted_product)                                                               \
    X(spgemm_refuses_to_add_a_matrix_that_lacks_entries)                                           \
    X(spgemm_reuses_a_pattern)                                                                     \
    X(csrgeam2_keeps_both_patterns)                                                                \
    X(generic_solves_use_one_triangle)                                                             \
    X(block_solves_match_and_report_pivots)                                                        \
    X(incomplete_factors_match_on_the_pattern)                                                     \
    X(dense_and_sparse_convert_both_ways)                                                          \
    X(coo_csr_and_csc_convert)                                                                     \
    X(csr_and_blocks_convert)                                                                      \
    X(sorts_carry_their_permutation)

#define RIG_DECLARE(name) void name(void);
RIG_CASES(RIG_DECLARE)

#endif

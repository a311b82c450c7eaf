/* What the calls in front/ queue, and the kernels in device/ run. Any thread. */
#ifndef KERF_LIBS_SPARSE_TASK_H
#define KERF_LIBS_SPARSE_TASK_H

#include <cuda.h>

#include "libs/sparse/matrix.h"

/* D is the result, and the rest is only read, unless a kind says otherwise. */
#define TASK_KINDS(X)                                                                              \
    X(multiply)      /* dense D = alpha A B + beta D, for a sparse A */                            \
    X(sample)        /* the same at the entries of a sparse D, for a dense A */                    \
    X(combine)       /* sparse D = alpha A B + beta C + gamma D; B and C may be missing */         \
    X(convert)       /* sparse D = A + gamma D, sorted */                                          \
    X(solve)         /* dense D, such that A D = alpha B, for a triangle of A */                   \
    X(copy)          /* vector D = vector A */                                                     \
    X(enumerate)     /* vector D = 0, 1, 2 and so on */                                            \
    X(scatter)       /* dense D = A, only where A has entries */                                   \
    X(gather)        /* the entries of D = dense A */                                              \
    X(fill_diagonal) /* the diagonal entries of D = vector A */                                    \
    X(add)           /* dense D = alpha A + beta D, for a sparse A */                              \
    X(dot)           /* the answer = sparse A times dense B */                                     \
    X(rotate)        /* sparse A and dense D, both in place, by cosine alpha and sine beta */      \
    X(find_gap)      /* the pivot = the first line of A without a block on the diagonal */         \
    X(tell_pivot)    /* the answer = the pivot */                                                  \
    X(factor)        /* A = its incomplete factors; with a boost, pivots up to alpha become beta */

enum task_kind {
#define TASK_NAME(name) TASK_##name,
    TASK_KINDS(TASK_NAME)
#undef TASK_NAME
};

/* In device memory where it has an address. */
struct task_scalar {
    uint64_t address;
    int type;
    double _Complex value;
};

/* What a kernel tells a call that waits for it. */
struct task_report {
    double _Complex answer; /* for a kernel that makes a sparse matrix, its count */
    int64_t products;
    /* Where C counts: whether A B has entries that C lacks, and the other way round. */
    bool beyond_c, beyond_product;
};

struct task {
    enum task_kind kind;
    struct matrix a, b, c, d;
    struct task_scalar alpha, beta, gamma;
    struct task_scalar answer; /* where it goes, in device memory */
    struct task_report *report;
    const void *info; /* the object that keeps the pivot, which may have ended */
    bool is_cholesky, boosts_pivots;
};

/* A task with a report is also waited for. */
CUresult task_queue(const struct task *task, CUstream stream);

#endif

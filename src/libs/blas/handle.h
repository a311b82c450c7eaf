/* cuBLAS's handles on the software device. A handle is for one thread at a time. */
#ifndef KERF_LIBS_BLAS_HANDLE_H
#define KERF_LIBS_BLAS_HANDLE_H

#include <cuda.h>

#include "libs/blas/task.h"

/* All but the first are hints on how to compute, which full precision satisfies. */
enum blas_setting {
    BLAS_POINTER_MODE,
    BLAS_MATH_MODE,
    BLAS_ATOMICS_MODE,
    BLAS_SM_TARGET,
    BLAS_EMULATION,
    BLAS_SPECIAL_VALUES,
    BLAS_MANTISSA_CONTROL,
    BLAS_MANTISSA_BITS,
    BLAS_MANTISSA_OFFSET,
    BLAS_SETTINGS
};

struct blas_handle {
    uint16_t tag; /* by which cuBLASLt, another shared object, knows it */
    CUstream stream;
    int settings[BLAS_SETTINGS];
};

/* handle.c */
int blas_create(struct blas_handle **handle);
int blas_destroy(struct blas_handle *handle);
bool blas_is_live(const struct blas_handle *handle);
int blas_set(struct blas_handle *handle, enum blas_setting setting, int value);
int blas_get(const struct blas_handle *handle, enum blas_setting setting, int *value);

/* submit.c. `name` is the export's. */
int blas_queue(struct blas_task *planned, CUstream stream);
int blas_submit(const struct blas_handle *handle, const char *name, struct blas_task *task);
/* Also says in `info` which argument is wrong, as LAPACK does. */
int blas_submit_telling(const struct blas_handle *handle, const char *name, struct blas_task *task,
                        int *info);

/* Host arrays with one entry for each group. The sizes are integers of `index_size` bytes. */
struct blas_groups {
    int64_t count;
    size_t index_size;
    const int *trans_a, *trans_b;
    const void *m, *n, *k, *alpha, *beta, *steps[3], *batch;
};

/* `task` has what the groups share. */
int blas_submit_groups(const struct blas_handle *handle, const char *name,
                       const struct blas_task *task, const struct blas_groups *groups);

#endif

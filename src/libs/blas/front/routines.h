/* cuBLAS's calls, with their types as arguments. A handle is for one thread at a time. */
#ifndef KERF_LIBS_BLAS_FRONT_ROUTINES_H
#define KERF_LIBS_BLAS_FRONT_ROUTINES_H

#include <cuda.h>

#include "libs/blas/task.h"

enum handle_setting {
    HANDLE_POINTER_MODE,
    HANDLE_MATH_MODE,
    HANDLE_ATOMICS_MODE,
    HANDLE_SM_TARGET,
    HANDLE_SETTINGS
};

struct handle {
    CUstream stream;
    int settings[HANDLE_SETTINGS];
    /* Where a result for the host waits. Allocated on first use. */
    CUdeviceptr scratch;
};

/* handle.c */
int handle_create(struct handle **handle);
int handle_destroy(struct handle *handle);
int handle_set(struct handle *handle, enum handle_setting setting, int value);
int handle_get(const struct handle *handle, enum handle_setting setting, int *value);
int handle_set_stream(struct handle *handle, CUstream stream);
int handle_get_stream(const struct handle *handle, CUstream *stream);
int handle_set_workspace(const struct handle *handle, const void *workspace);

/* about.c. `major` is the library's. */
int about_version(int major);
int about_store(int value, int *result);
int about_property(int major, int property, int *value);
const char *about_status(int status, bool in_words);

/* routines.c */
static inline struct blas_operand operand(const void *address, int type, int64_t step,
                                          int64_t stride, int op)
{
    return (struct blas_operand){(uintptr_t)address, step, stride, type, op};
}

/* The compute type for numbers of a type. Takes a compute type too, as old callers pass either. */
int compute_for(int type);

struct product {
    int64_t m, n, k, batch;
    int compute, flags;
};

int routine_gemm(struct handle *handle, struct product product, const void *alpha,
                 struct blas_operand a, struct blas_operand b, const void *beta,
                 struct blas_operand c);
int routine_gemv(struct handle *handle, int64_t m, int64_t n, const void *alpha,
                 struct blas_operand a, struct blas_operand x, const void *beta,
                 struct blas_operand y);
int routine_dot(struct handle *handle, int64_t n, struct blas_operand x, struct blas_operand y,
                void *result, int result_type, int type);
/* BLAS_AXPY or BLAS_SCAL, which ignores `x`. */
int routine_update(struct handle *handle, enum blas_kind kind, int64_t n, const void *alpha,
                   int alpha_type, struct blas_operand x, struct blas_operand y, int type);
int routine_trsm(struct handle *handle, struct product product, int side, int fill, int diagonal,
                 const void *alpha, struct blas_operand a, struct blas_operand b);

/* Copies `columns` runs of `rows` elements between any two kinds of memory. */
int routine_copy(int64_t rows, int64_t columns, int64_t element_size, const void *from,
                 int64_t from_step, void *to, int64_t to_step, CUstream stream, bool wait);

#endif

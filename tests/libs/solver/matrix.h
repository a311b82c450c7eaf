/* Small matrices on the host, in double precision, and their copies on the device. */
#ifndef KERF_TESTS_LIBS_SOLVER_MATRIX_H
#define KERF_TESTS_LIBS_SOLVER_MATRIX_H

#include <complex.h>

#include <libs/solver/calls.h>

#include "libs/fft/device.h"
#include "libs/numbers/numbers.h"

enum {
    LOWER = 0,
    UPPER = 1,
    /* Every matrix on the device has this leading dimension, which is above every size. */
    LD = 75,
};

/* A matrix lasts until matrix_free_all. */
struct matrix {
    int rows, columns;
    double complex (*at)[LD]; /* by column, then row */
};

/* The type that is being tried, the type of its parts, and the handle. */
extern int type, part;
extern struct solver_handle *handle;

/* The entry point for the type. */
#define KIND(real, complex)                                                                        \
    (type == CUDA_R_32F   ? cusolverDnS##real                                                      \
     : type == CUDA_R_64F ? cusolverDnD##real                                                      \
     : type == CUDA_C_32F ? cusolverDnC##complex                                                   \
                          : cusolverDnZ##complex)
#define TYPED(name) KIND(name, name)

/* Each of these is filled by a query, and then gives a call exactly as much as was asked for. */
extern int lwork;
extern size_t device_bytes, host_bytes;
#define WORK work_new((size_t)lwork *numbers_size(type)), lwork
#define SIZES &device_bytes, &host_bytes
#define BUFFERS work_new(device_bytes), device_bytes, (char[1 << 16]){0}, host_bytes

/* matrix_free_all checks that nothing was written behind it. */
void *work_new(size_t size);

/* Gives room for `count` values of info, which have not been written. */
int *info_new(int count);
int info_at(int index);

struct matrix matrix_random(int rows, int columns);
struct matrix matrix_positive(int order);
/* The values are a column, or NULL for ones. */
struct matrix matrix_diagonal(int order, const struct matrix *values);
/* "N" copies, "T" transposes, "C" also conjugates; "L" and "U" keep a triangle, "l" and "u" with
 * ones on the diagonal. */
struct matrix matrix_as(char how, struct matrix a);
struct matrix matrix_times(struct matrix a, struct matrix b);
struct matrix matrix_corner(struct matrix a, int rows, int columns);
bool matrix_equals(struct matrix a, struct matrix b);
bool matrix_is_orthonormal(struct matrix a);

/* The rows below the matrix hold NaN. */
void *matrix_put(struct matrix a);
/* Room that has not been written. */
void *matrix_room(int columns);
struct matrix matrix_get(const void *memory, int rows, int columns, int of_type);
/* Also frees device memory. */
void matrix_free_all(void);

void try_factorisations(void);
void try_spectra(void);

#endif

/* cuSOLVER's dense calls in every type, and their misuse. Run by test_solver.py. */
#include <string.h>
#include <sys/mman.h>

#include "libs/solver/matrix.h"

/* A wrong argument also leaves its place, without the handle, in info. */
#define EXPECT_WRONG(place, call) EXPECT((call) == SOLVER_INVALID_VALUE && info_at(0) == -(place))

static void bad_arguments_get_a_status(void)
{
    void *a = matrix_put(matrix_positive(4)), *w = matrix_room(1);
    struct solver_options *options;
    lwork = 1;
    EXPECT_WRONG(1, cusolverDnZpotrf(handle, 2, 4, a, LD, WORK, info_new(1)));
    EXPECT_WRONG(2, cusolverDnZpotrf(handle, LOWER, -1, a, LD, WORK, info_new(1)));
    EXPECT_WRONG(3, cusolverDnZpotrf(handle, LOWER, 4, NULL, LD, WORK, info_new(1)));
    EXPECT_WRONG(4, cusolverDnZpotrf(handle, LOWER, 4, a, 3, WORK, info_new(1)));
    EXPECT_WRONG(8, cusolverDnZgetrs(handle, 0, 4, 1, a, LD, NULL, w, 3, info_new(1)));
    EXPECT_WRONG(3, cusolverDnZungqr(handle, 4, 2, 3, a, LD, w, WORK, info_new(1)));
    EXPECT_WRONG(2, cusolverDnZunmqr(handle, 0, 1, 4, 1, 4, a, LD, w, w, LD, WORK, info_new(1)));
    EXPECT_WRONG(8, cusolverDnZheevd(handle, 1, LOWER, 4, a, LD, w, WORK, info_new(1)));
    EXPECT_WRONG(4, cusolverDnZgesvd(handle, 'N', 'N', 2, 4, a, LD, w, NULL, LD, NULL, LD, WORK,
                                     NULL, info_new(1)));
    EXPECT_WRONG(4, cusolverDnXpotrf(handle, NULL, LOWER, 4, CUDA_R_16F, a, LD, CUDA_R_16F, BUFFERS,
                                     info_new(1)));
    EXPECT(cusolverDnXsyevd_bufferSize(handle, NULL, 1, LOWER, 1LL << 40, type, a, 1LL << 40, part,
                                       w, type, SIZES) == SOLVER_NOT_SUPPORTED);

    EXPECT(!cusolverDnCreateSyevjInfo(&options));
    EXPECT(cusolverDnXgesvdjSetMaxSweeps(options, 1) == SOLVER_INVALID_VALUE);
    EXPECT(!cusolverDnDestroySyevjInfo(options));
    EXPECT(cusolverDnZheevj_bufferSize(handle, 1, LOWER, 4, a, LD, w, &lwork, options) ==
           SOLVER_INVALID_VALUE);
    EXPECT(cusolverDnZgetrf_bufferSize(a, 4, 4, a, LD, &lwork) == SOLVER_NOT_INITIALIZED);
    EXPECT(!cusolverDnZgetrf(handle, 0, 0, NULL, 1, NULL, NULL, info_new(1)) && !info_at(0));
}

/* Each replay takes the root again. */
static void a_call_is_captured(void)
{
    struct matrix a = matrix_diagonal(1, NULL);
    a.at[0][0] = 81;
    void *memory = matrix_put(a), *work = matrix_room(1);
    int *info = info_new(1);
    CUstream stream = device_capture(), seen;
    EXPECT(!cusolverDnSetStream(handle, stream) && !cusolverDnGetStream(handle, &seen));
    EXPECT(seen == stream && !cusolverDnZpotrf(handle, LOWER, 1, memory, LD, work, LD, info));
    device_replay(stream, 2);
    EXPECT(matrix_get(memory, 1, 1, type).at[0][0] == 3 && !info_at(0));
}

/* Registered memory that ends where nothing may be read. */
static void *at_the_edge(size_t size)
{
    char *start = mmap(NULL, 2 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(!mprotect(start, 64 * KIB, PROT_READ | PROT_WRITE) &&
           !cu.cuMemHostRegister_v2(start, 64 * KIB, 0));
    return start + 64 * KIB - size;
}

/* Some versions of OpenBLAS read past a complex matrix's rows. */
static void nothing_is_read_behind_a_matrix(int n)
{
    double complex(*a)[n] = at_the_edge(n * sizeof *a);
    struct matrix given = matrix_positive(n);
    for (int j = 0; j < n; j++)
        memcpy(a[j], given.at[j], sizeof *a);
    void *w = matrix_room(1), *u = matrix_room(n), *v = matrix_room(n);
    EXPECT(!cusolverDnZgesvd_bufferSize(handle, n, n, &lwork));
    EXPECT(!cusolverDnZgesvd(handle, 'O', 'S', n, n, a, n, w, u, LD, v, LD,
                             at_the_edge(lwork * sizeof **a), lwork, NULL, info_new(1)));
    EXPECT(!cu.cuCtxSynchronize() && !info_at(0));
    struct matrix left = matrix_random(n, n), values = matrix_get(w, n, 1, part);
    for (int j = 0; j < n; j++)
        memcpy(left.at[j], a[j], sizeof *a);
    left = matrix_times(left, matrix_diagonal(n, &values));
    EXPECT(matrix_equals(matrix_times(left, matrix_get(v, n, n, type)), given));
}

/* Something that only the device can see is wrong. */
static void stray(const char *which)
{
    static double complex host[LD] = {4};
    void *a = matrix_put(matrix_positive(2)), *b = matrix_put(matrix_random(2, 1));
    int *info = info_new(1);
    if (!strcmp(which, "matrix"))
        EXPECT(!cusolverDnZpotrs(handle, LOWER, 2, 1, a, LD, host, LD, info));
    if (!strcmp(which, "list"))
        EXPECT(!cusolverDnZpotrfBatched(handle, LOWER, 1, device_new(&(void *){host}, 8), LD, info,
                                        1));
    if (!strcmp(which, "workspace"))
        EXPECT(!cusolverDnZheevd(handle, 1, LOWER, 2, a, LD, b, host, LD, info));
    if (!strcmp(which, "pivot"))
        EXPECT(
            !cusolverDnZgetrs(handle, 0, 2, 1, a, LD, device_new((int[]){1, 3}, 8), b, LD, info));
    if (!strcmp(which, "block"))
        EXPECT(!cusolverDnXsytrs(handle, LOWER, 2, 1, type, a, LD,
                                 device_new((int64_t[]){1, -2}, 16), type, b, LD, BUFFERS, info));
    EXPECT(cu.cuCtxSynchronize() && host[0] == 4);
}

int main(int argc, char **argv)
{
    static const int types[] = {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};
    device_start();
    EXPECT(!cusolverDnCreate(&handle));
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        part = numbers_part(type = types[i]);
        if (argc == 1) {
            try_factorisations();
            try_spectra();
        }
    }
    if (argc > 1) {
        stray(argv[1]);
    } else {
        bad_arguments_get_a_status();
        nothing_is_read_behind_a_matrix(9);
        a_call_is_captured();
        matrix_free_all();
        EXPECT(!cusolverDnDestroy(handle) && cusolverDnDestroy(handle) == SOLVER_NOT_INITIALIZED);
    }
    puts("passed");
    return 0;
}

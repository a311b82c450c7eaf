/*
 * cuSPARSE's calls on any sizes and indices. The device here is the heap, with each array allocated
 * at its exact size, so that a sanitizer sees one element too many.
 */
#include <libs/sparse/calls.h>
#include <stdlib.h>

#include "libs/operation/operation.h"
#include "libs/sparse/rules.h"

unsigned operands_finished, operands_failed;

static struct input {
    const uint8_t *data;
    size_t size, count;
    struct array {
        char *bytes;
        size_t size;
    } arrays[24];
    int type, index, base;
} in;

static bool allows(const struct native_device *device, uint64_t address, uint64_t size,
                   bool writing)
{
    for (size_t i = 0; i < in.count; i++) {
        uint64_t offset = address - (uintptr_t)in.arrays[i].bytes;
        if (offset <= in.arrays[i].size && size <= in.arrays[i].size - offset)
            return true;
    }
    return false;
}

static void written(const struct native_device *device, uint64_t address, uint64_t size)
{
    if (!allows(device, address, size, true))
        abort();
}

static bool is_aborted(const struct native_device *device)
{
    return false;
}

CUresult __wrap_operation_start(void)
{
    return CUDA_SUCCESS;
}

CUresult __wrap_operation_queue(struct operation *operation, const void *arguments, CUstream stream)
{
    static const struct native_device device = {
        .allows = allows, .written = written, .is_aborted = is_aborted};
    CUresult result = operation->run(arguments, &device);
    ++*(result ? &operands_failed : &operands_finished);
    return result;
}

CUresult __wrap_operation_finish(struct operation *operation, const void *arguments,
                                 CUstream stream)
{
    return __wrap_operation_queue(operation, arguments, stream);
}

static int next(int bound)
{
    return in.size ? (in.size--, *in.data++ % bound) : 0;
}

/* Now and then something else than is right. */
static int64_t spoil(int64_t right)
{
    static const int64_t wrong[] = {-1, 0, 1, 5, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    int dice = next(256);
    return dice < 250 ? right : dice < 253 ? right + 1 : wrong[next(ARRAY_SIZE(wrong))];
}

static void *array(size_t count, size_t unit)
{
    size_t size = (count - (count && next(64) == 63)) * unit;
    in.arrays[in.count] = (struct array){calloc(size + !size, 1), size};
    return in.arrays[in.count++].bytes;
}

static void *values(size_t count)
{
    char *bytes = array(count, sparse_type_size(in.type));
    for (size_t i = 0; i < in.arrays[in.count - 1].size; i += 3)
        bytes[i] = 0x3f;
    return bytes;
}

/* Offsets rise to the limit, and other indices lie below it. */
static void *indices(int count, int limit, bool rise)
{
    void *bytes = array(count, 1U << in.index);
    for (int i = 0; i < (int)(in.arrays[in.count - 1].size >> in.index); i++) {
        int64_t index =
            spoil(in.base + (rise ? limit * i / (count - 1 + (count == 1)) : next(limit + !limit)));
        if (in.index == SPARSE_INDEX_64I)
            ((int64_t *)bytes)[i] = index;
        else
            ((int32_t *)bytes)[i] = (int32_t)index;
    }
    return bytes;
}

static void *sparse(int m, int n, bool is_csr)
{
    int format = is_csr ? 0 : next(6), count = next(m * n + 1), block = m % 2 || n % 2 ? 1 : 2;
    int blocks = count / block / block;
    void *d = NULL;
#define TYPES in.index, in.base, in.type
    if (format < 2)
        (format ? cusparseCreateCsc : cusparseCreateCsr)(
            &d, spoil(m), spoil(n), spoil(count), indices((format ? n : m) + 1, count, true),
            indices(count, format ? m : n, false), values(count), in.index, TYPES);
    else if (format == 2)
        cusparseCreateCoo(&d, spoil(m), spoil(n), spoil(count), indices(count, m, false),
                          indices(count, n, false), values(count), TYPES);
    else if (format == 3)
        cusparseCreateBsr(&d, spoil(m / block), spoil(n / block), spoil(blocks), spoil(block),
                          block, indices(m / block + 1, blocks, true),
                          indices(blocks, n / block, false), values(blocks * block * block),
                          in.index, TYPES, 1 + next(2));
    else if (format == 4)
        cusparseCreateBlockedEll(&d, spoil(m), spoil(n), spoil(block), spoil(n),
                                 indices(m * n / block / block, n / block, false), values(m * n),
                                 TYPES);
    else
        cusparseCreateSlicedEll(&d, spoil(m), spoil(n), 0, spoil(count), spoil(2),
                                indices((m + 1) / 2 + 1, count, true), indices(count, n, false),
                                values(count), in.index, TYPES);
    return d;
}

static void *dense(int m, int n)
{
    int by_rows = next(2);
    void *d = NULL;
    cusparseCreateDnMat(&d, spoil(m), spoil(n), spoil(by_rows ? n : m), values(m * n), in.type,
                        1 + by_rows);
    if (next(16) == 15)
        cusparseDnMatSetStridedBatch(d, 2, spoil(m * n));
    return d;
}

static void generic(void *h, int which, int m, int k, int n, const void *one)
{
    int op = next(3);
    void *a = which == 2 ? sparse(m, m, false) : sparse(op ? k : m, op ? m : k, which == 5);
    void *b = NULL, *c = NULL, *x = NULL, *y = NULL, *sm, *gemm;
    size_t size = 4096;
    cusparseSpSM_createDescr(&sm);
    cusparseSpGEMM_createDescr(&gemm);
#define SPSM h, op, 0, one, a, x, y, in.type, 0, sm
#define SPGEMM h, 0, 0, one, a, b, one, c, in.type, 0, gemm
    if (which == 0) {
        cusparseSpMM(h, op, 0, one, a, x = dense(k, n), one, y = dense(m, n), in.type, 0, NULL);
    } else if (which == 1) {
        cusparseSDDMM(h, 0, 0, one, x = dense(m, n), y = dense(n, k), one, a, in.type, 0, NULL);
    } else if (which == 2) {
        x = dense(m, n);
        y = dense(m, n);
        cusparseSpSM_analysis(SPSM, array(size, 1));
        cusparseSpSM_updateMatrix(h, sm, values(m), next(2));
        cusparseSpSM_solve(SPSM);
    } else if (which == 3) {
        cusparseSparseToDense(h, a, x = dense(m, k), 0, NULL);
    } else if (which == 4) {
        cusparseDenseToSparse_analysis(h, x = dense(m, k), a, 0, NULL);
        cusparseDenseToSparse_convert(h, x, a, 0, NULL);
    } else {
        b = sparse(k, n, true);
        c = sparse(m, n, true);
        cusparseSpGEMM_workEstimation(SPGEMM, &size, array(1, 1));
        cusparseSpGEMM_compute(SPGEMM, &size, array(size, 1));
        cusparseSpGEMM_copy(SPGEMM);
    }
    cusparseSpSM_destroyDescr(sm);
    cusparseSpGEMM_destroyDescr(gemm);
    cusparseDestroySpMat(a);
    cusparseDestroySpMat(b);
    cusparseDestroySpMat(c);
    cusparseDestroyDnMat(x);
    cusparseDestroyDnMat(y);
}

static void older(void *h, int which, int m, int n, const void *one)
{
    in.index = SPARSE_INDEX_32I;
    in.type = CUDA_R_32F;
    int count = next(m * m + 1), block = 1 + next(2), room = next(2) * 4 * count + next(4), total;
    int *major = indices(m + 1, count, true), *minor = indices(count, m, false);
    int *to_major = indices(2 * m + 1, 0, false), *to_minor = indices(room, 0, false);
    void *from = values(count * block * block), *to = values(room), *descr, *info;
    cusparseCreateMatDescr(&descr);
    cusparseCreateBsrsm2Info(&info);
    cusparseSetMatIndexBase(descr, in.base);
#define FROM descr, from, major, minor
#define TO descr, to, to_major, to_minor
    if (which == 0)
        cusparseSbsrsm2_solve(h, next(2), next(3), next(2), spoil(m), spoil(n), spoil(count), one,
                              FROM, spoil(block), info, values(m * block * n), spoil(m * block), to,
                              spoil(m * block), 0, NULL);
    else if (which == 1)
        cusparseScsrgeam2(h, spoil(m), spoil(m), one, descr, spoil(count), from, major, minor, one,
                          descr, count, from, major, indices(count, m, false), TO, NULL);
    else if (which == 2)
        cusparseSgebsr2csr(h, next(2), spoil(m), spoil(m), FROM, spoil(block), block, TO);
    else if (which == 8)
        cusparseScsr2gebsr(h, next(2), spoil(m), spoil(m), FROM, TO, spoil(1 + next(3)), spoil(2),
                           NULL);
    else if (which == 9)
        cusparseSbsrsm2_analysis(h, 0, next(3), 0, spoil(m), n, spoil(count), FROM, spoil(block),
                                 info, 0, NULL);
    else if (which == 3)
        cusparseXcsr2bsrNnz(h, 0, spoil(m), spoil(m), descr, major, minor, spoil(2), descr,
                            to_major, &total);
    else if (which == 4)
        cusparseCsr2cscEx2(h, spoil(m), spoil(m), spoil(count), from, major, minor, to, to_major,
                           to_minor, in.type, next(2), in.base, 1, NULL);
    else if (which == 5)
        cusparseXcsrsort(h, spoil(m), spoil(m), spoil(count), descr, major, minor, from, NULL);
    else
        (which == 6 ? cusparseScsrilu02 : cusparseScsric02)(h, spoil(m), spoil(count), FROM, info,
                                                            0, NULL);
    cusparseDestroyMatDescr(descr);
    cusparseDestroyBsrsm2Info(info);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int types[] = {CUDA_R_32F, CUDA_C_64F, CUDA_R_64F, CUDA_R_16F};
    static const double one[] = {1.1, 1.1};
    in = (struct input){.data = data, .size = size};
    in.type = types[next(ARRAY_SIZE(types))];
    in.index = SPARSE_INDEX_32I + next(2);
    in.base = next(2);
    int which = next(16), m = next(6), k = next(6), n = next(6);
    void *h;
    cusparseCreate(&h);
    if (which < 6)
        generic(h, which, m, k, n, one);
    else
        older(h, which - 6, m, n, one);
    cusparseDestroy(h);
    while (in.count)
        free(in.arrays[--in.count].bytes);
    return 0;
}

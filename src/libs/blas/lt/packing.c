/*
 * The calls that take descriptors. They pass them on by value: in a client to the worker, which is
 * unpacking.c, and on the software device to serving.c.
 */
#include <libs/blas/requests.h>
#include <string.h>

#include "libs/blas/lt/promises.h"

static bool pack(struct lt_product *product, void *addresses[LT_ADDRESSES], const void *matmul,
                 void *const layouts[4])
{
    if (!lt_is(LT_MATMUL, matmul))
        return false;
    product->matmul = *(const struct lt_matmul *)matmul;
    memcpy(addresses, product->matmul.addresses, sizeof product->matmul.addresses);
    memset(product->matmul.addresses, 0, sizeof product->matmul.addresses);
    for (int i = 0; i < 4; i++) {
        if (!lt_is(LT_LAYOUT, layouts[i]))
            return false;
        product->layouts[i] = *(const struct lt_layout *)layouts[i];
    }
    return true;
}

int cublasLtMatmul(struct blas_handle *h, void *matmul, const void *alpha, const void *A,
                   void *Adesc, const void *B, void *Bdesc, const void *beta, const void *C,
                   void *Cdesc, void *D, void *Ddesc, const struct lt_algorithm *choice,
                   void *workspace, size_t size, CUstream stream)
{
    struct lt_product product;
    void *addresses[LT_ADDRESSES];
    if (!pack(&product, addresses, matmul, (void *[]){Adesc, Bdesc, Cdesc, Ddesc}))
        return BLAS_INVALID_VALUE;
    static const double zero[2];
    beta = product.matmul.pointer_mode == LT_VECTOR_AND_ZERO ? zero : beta;
    bool is_promised = choice && lt_is_promised((struct lt_request){h, &product, addresses}, choice,
                                                (const void *[]){A, B, C, D}, workspace, size);
    return send_cublasLtMatmulPacked(h, &product, addresses, alpha, A, B, beta, C, D, choice,
                                     workspace, size, stream, is_promised);
}

int cublasLtMatmulAlgoGetHeuristic(struct blas_handle *h, void *matmul, void *Adesc, void *Bdesc,
                                   void *Cdesc, void *Ddesc, void *preference, int wanted,
                                   struct lt_heuristic *results, int *count)
{
    struct lt_product product;
    void *addresses[LT_ADDRESSES];
    if (count)
        *count = 0;
    if (!pack(&product, addresses, matmul, (void *[]){Adesc, Bdesc, Cdesc, Ddesc}) ||
        !lt_is(LT_PREFERENCE, preference))
        return BLAS_INVALID_VALUE;
    int status =
        send_cublasLtHeuristicPacked(h, &product, addresses, preference, wanted, results, count);
    if (!status && results && count && *count > 0)
        lt_promise((struct lt_request){h, &product, addresses}, preference, results);
    return status;
}

int cublasLtMatmulAlgoCheck(struct blas_handle *h, void *matmul, void *Adesc, void *Bdesc,
                            void *Cdesc, void *Ddesc, const struct lt_algorithm *choice,
                            struct lt_heuristic *verdict)
{
    struct lt_product product;
    void *addresses[LT_ADDRESSES];
    if (!pack(&product, addresses, matmul, (void *[]){Adesc, Bdesc, Cdesc, Ddesc}) || !verdict)
        return BLAS_INVALID_VALUE;
    /* The verdict's algorithm is left alone, and is often the very one that is checked. */
    struct lt_heuristic found = {0};
    int status = send_cublasLtCheckPacked(h, &product, addresses, choice, &found);
    found.algorithm = verdict->algorithm;
    found.state = status;
    *verdict = found;
    return status;
}

int cublasLtMatrixTransform(struct blas_handle *h, void *transform, const void *alpha,
                            const void *A, void *Adesc, const void *beta, const void *B,
                            void *Bdesc, void *C, void *Cdesc, CUstream stream)
{
    void *layouts[] = {Adesc, Bdesc, Cdesc};
    if (!lt_is(LT_TRANSFORM, transform))
        return BLAS_INVALID_VALUE;
    struct lt_sum sum = {.transform = *(const struct lt_transform *)transform};
    for (int i = 0; i < 3; i++) {
        if (layouts[i] && !lt_is(LT_LAYOUT, layouts[i]))
            return BLAS_INVALID_VALUE;
        if (layouts[i])
            sum.layouts[i] = *(const struct lt_layout *)layouts[i];
    }
    return send_cublasLtTransformPacked(h, &sum, alpha, A, beta, B, C, stream);
}

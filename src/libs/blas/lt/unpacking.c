/* In a worker: makes the library's own descriptors from ours, and then the program's own call. */
#include <libs/blas/requests.h>
#include <string.h>

/* A product takes a dozen of these, so each is looked up once. NULL where the library lacks it. */
#define FUNCTION(name)                                                                             \
    ({                                                                                             \
        static _Atomic(void *) found;                                                              \
        if (!found)                                                                                \
            found = library_symbol(#name);                                                         \
        (__typeof__(name) *)(void *)found;                                                         \
    })
#define CALL(name, ...) (FUNCTION(name) ? FUNCTION(name)(__VA_ARGS__) : BLAS_NOT_SUPPORTED)

typedef __typeof__(cublasLtMatmulDescSetAttribute) setter;

/* The library's objects for one call. After a failure nothing more is made. */
struct made {
    int status;
    void *matmul, *preference, *transform, *layouts[4];
};

/* Only what differs from the initial value is set, since an older library lacks some attributes. */
static void set_changed(struct made *made, setter *set, void *theirs, enum lt_kind kind,
                        const void *ours, const void *initial)
{
    for (const struct lt_attribute *at = lt_attributes; at->size && !made->status; at++) {
        if (at->kind != kind || memcmp((const char *)ours + at->offset,
                                       (const char *)initial + at->offset, at->size) == 0)
            continue;
        made->status = set ? set(theirs, at->number, (const char *)ours + at->offset, at->size)
                           : BLAS_NOT_SUPPORTED;
    }
}

#define MAKE(name, kind, theirs, ours, of, ...)                                                    \
    do {                                                                                           \
        __auto_type initial = of(__VA_ARGS__);                                                     \
        if (!made->status)                                                                         \
            made->status = CALL(cublasLt##name##Create, &(theirs), ##__VA_ARGS__);                 \
        set_changed(made, FUNCTION(cublasLt##name##SetAttribute), theirs, kind, ours, &initial);   \
    } while (0)

static void make_layouts(struct made *made, const struct lt_layout *layouts, int count)
{
    for (int i = 0; i < count; i++) {
        const struct lt_layout *at = &layouts[i];
        if (at->tag)
            MAKE(MatrixLayout, LT_LAYOUT, made->layouts[i], at, lt_layout_of, at->type, at->rows,
                 at->columns, at->step);
    }
}

static void make_product(struct made *made, const struct lt_product *product,
                         void *const *addresses)
{
    if (!product || !addresses) {
        made->status = BLAS_INVALID_VALUE;
        return;
    }
    struct lt_matmul matmul = product->matmul;
    memcpy(matmul.addresses, addresses, sizeof matmul.addresses);
    MAKE(MatmulDesc, LT_MATMUL, made->matmul, &matmul, lt_matmul_of, matmul.compute,
         matmul.scale_type);
    make_layouts(made, product->layouts, 4);
}

static int end(const struct made *made)
{
    if (made->matmul)
        CALL(cublasLtMatmulDescDestroy, made->matmul);
    if (made->preference)
        CALL(cublasLtMatmulPreferenceDestroy, made->preference);
    if (made->transform)
        CALL(cublasLtMatrixTransformDescDestroy, made->transform);
    for (int i = 0; i < 4; i++)
        if (made->layouts[i])
            CALL(cublasLtMatrixLayoutDestroy, made->layouts[i]);
    return made->status;
}

#define DESCRIPTORS                                                                                \
    made->matmul, made->layouts[0], made->layouts[1], made->layouts[2], made->layouts[3]

int work_cublasLtMatmulPacked(struct blas_handle *h, const struct lt_product *product,
                              void *const *addresses, const void *alpha, const void *A,
                              const void *B, const void *beta, const void *C, void *D,
                              const struct lt_algorithm *choice, void *workspace, size_t size,
                              CUstream stream, bool is_promised)
{
    struct made *made = &(struct made){0};
    make_product(made, product, addresses);
    if (!made->status)
        made->status =
            CALL(cublasLtMatmul, h, made->matmul, alpha, A, made->layouts[0], B, made->layouts[1],
                 beta, C, made->layouts[2], D, made->layouts[3], choice, workspace, size, stream);
    return end(made);
}

int work_cublasLtHeuristicPacked(struct blas_handle *h, const struct lt_product *product,
                                 void *const *addresses, const struct lt_preference *preference,
                                 int wanted, struct lt_heuristic *results, int *count)
{
    if (!preference)
        return BLAS_INVALID_VALUE;
    struct made *made = &(struct made){0};
    make_product(made, product, addresses);
    MAKE(MatmulPreference, LT_PREFERENCE, made->preference, preference, lt_preference_of);
    if (!made->status)
        made->status = CALL(cublasLtMatmulAlgoGetHeuristic, h, DESCRIPTORS, made->preference,
                            wanted, results, count);
    return end(made);
}

int work_cublasLtCheckPacked(struct blas_handle *h, const struct lt_product *product,
                             void *const *addresses, const struct lt_algorithm *choice,
                             struct lt_heuristic *verdict)
{
    struct made *made = &(struct made){0};
    make_product(made, product, addresses);
    if (!made->status)
        made->status = CALL(cublasLtMatmulAlgoCheck, h, DESCRIPTORS, choice, verdict);
    return end(made);
}

int work_cublasLtTransformPacked(struct blas_handle *h, const struct lt_sum *sum, const void *alpha,
                                 const void *A, const void *beta, const void *B, void *C,
                                 CUstream stream)
{
    if (!sum)
        return BLAS_INVALID_VALUE;
    struct made *made = &(struct made){0};
    MAKE(MatrixTransformDesc, LT_TRANSFORM, made->transform, &sum->transform, lt_transform_of,
         sum->transform.scale_type);
    make_layouts(made, sum->layouts, 3);
    if (!made->status)
        made->status = CALL(cublasLtMatrixTransform, h, made->transform, alpha, A, made->layouts[0],
                            beta, B, made->layouts[1], C, made->layouts[2], stream);
    return end(made);
}

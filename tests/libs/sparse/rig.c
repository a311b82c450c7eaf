/* The rig's memory, numbers and dense matrices. */
#include "libs/sparse/rig.h"

#include <string.h>

enum {
    RUNS = 40,
    GAP = 7 /* what lies between a dense matrix's lines */
};

struct rig_driver cu;
void *handle;

static uint64_t seed = 1;
static bool on_device;
static struct made {
    void *thing;
    int (*destroy)(void *);
} made[256];
static size_t made_count;

void rig_start(void)
{
    static const char *const names[] = {RIG_CALLS(CUDA_NAME) NULL};
    CUcontext context;
    assert_non_null(cuda_open(CUDA_DRIVER, names, &cu, NULL));
    OK(cu.cuInit(0));
    OK(cu.cuDevicePrimaryCtxRetain(&context, 0));
    OK(cu.cuCtxSetCurrent(context));
    OK(cusparseCreate(&handle));
}

void rig_repeat(void (*once)(void))
{
    for (int run = 0; run < RUNS; run++) {
        OK(cusparseSetPointerMode(handle, on_device = run % 2));
        once();
        OK(cu.cuCtxSynchronize());
        for (; made_count; made_count--)
            OK(made[made_count - 1].destroy(made[made_count - 1].thing));
    }
}

void *until_end(void *descr, int (*destroy)(void *))
{
    assert_true(made_count < ARRAY_SIZE(made));
    made[made_count++] = (struct made){descr, destroy};
    return descr;
}

void *empty_descr(int (*create)(void **), int (*destroy)(void *))
{
    void *descr;
    OK(create(&descr));
    return until_end(descr, destroy);
}

int draw(int bound)
{
    return random_below(&seed, bound);
}

double complex draw_number(int type)
{
    return ONE_OF(-2, -1, 1, 2) + (numbers_is_complex(type) ? draw(3) - 1 : 0) * I;
}

struct grid grid_draw(int rows, int columns, int type, int percent)
{
    struct grid grid = {.rows = rows, .columns = columns};
    for_each_cell (grid)
        grid.at[i][j] = draw(100) < percent ? draw_number(type) : 0;
    return grid;
}

struct grid grid_apply(struct grid grid, int operation)
{
    struct grid turned = {.rows = grid.columns, .columns = grid.rows};
    for_each_cell (grid)
        turned.at[j][i] = operation == SPARSE_TRANSPOSE ? grid.at[i][j] : conj(grid.at[i][j]);
    return operation ? turned : grid;
}

struct grid grid_times(struct grid a, struct grid b)
{
    struct grid product = {.rows = a.rows, .columns = b.columns};
    for_each_cell (product)
        for (int k = 0; k < a.columns; k++)
            product.at[i][j] += a.at[i][k] * b.at[k][j];
    return product;
}

struct grid grid_sum(double complex alpha, struct grid a, double complex beta, struct grid b)
{
    for_each_cell (a)
        a.at[i][j] = alpha * a.at[i][j] + beta * b.at[i][j];
    return a;
}

static int free_device(void *memory)
{
    return cu.cuMemFree_v2((CUdeviceptr)memory);
}

static int free_host(void *memory)
{
    free(memory);
    return 0;
}

void *fresh(size_t size)
{
    CUdeviceptr memory;
    if (!size)
        return NULL;
    OK(cu.cuMemAlloc_v2(&memory, size));
    return until_end((void *)memory, free_device);
}

/* Type -1 is a 64-bit integer. */
static size_t size_of(int type)
{
    return type < 0 ? sizeof(int64_t) : numbers_size(type);
}

static void encode(void *to, int type, double complex value)
{
    if (type < 0)
        *(int64_t *)to = (int64_t)creal(value);
    else
        numbers_set(to, type, value);
}

void *upload(const double complex *numbers, int count, int type)
{
    double complex bytes[ROOM];
    void *device = fresh(count * size_of(type));
    for (int i = 0; i < count; i++)
        encode((char *)bytes + i * size_of(type), type, numbers[i]);
    if (count)
        OK(cu.cuMemcpyHtoD_v2((CUdeviceptr)device, bytes, count * size_of(type)));
    return device;
}

void expect_numbers(const void *device, const double complex *wanted, int count, int type)
{
    double complex bytes[ROOM], rounded;
    if (count)
        OK(cu.cuMemcpyDtoH_v2(bytes, (CUdeviceptr)device, count * size_of(type)));
    for (int i = 0; i < count; i++) {
        const void *at = (char *)bytes + i * size_of(type);
        encode(&rounded, type, wanted[i]);
        double complex got = type < 0 ? *(const int64_t *)at : numbers_get(at, type);
        double complex right = type < 0 ? wanted[i] : numbers_get(&rounded, type);
        if (!(cabs(got - right) <= 1e-4 * (1 + cabs(right))))
            fail_msg("number %d of type %d is %g%+gi, not %g%+gi", i, type, creal(got), cimag(got),
                     creal(right), cimag(right));
    }
}

const void *scalar(double complex value, int type)
{
    if (on_device)
        return upload(&value, 1, type);
    void *host = until_end(malloc(size_of(type)), free_host);
    encode(host, type, value);
    return host;
}

void *result_place(void)
{
    return on_device ? fresh(sizeof(double complex))
                     : until_end(malloc(sizeof(double complex)), free_host);
}

double complex result_of(const void *place, int type)
{
    double complex bytes;
    if (on_device)
        OK(cu.cuMemcpyDtoH_v2(&bytes, (CUdeviceptr)place, size_of(type)));
    return numbers_get(on_device ? &bytes : place, type);
}

static int spread(struct dense dense, struct grid grid, double complex *numbers)
{
    bool by_rows = dense.order == SPARSE_BY_ROWS;
    int count = dense.leading * (by_rows ? grid.rows : grid.columns);
    for (int i = 0; i < count; i++)
        numbers[i] = GAP;
    for_each_cell (grid)
        numbers[by_rows ? i * dense.leading + j : j * dense.leading + i] = grid.at[i][j];
    return count;
}

struct dense dense_of(struct grid grid, int type, int order)
{
    double complex numbers[ROOM];
    int leading = (order == SPARSE_BY_ROWS ? grid.columns : grid.rows) + draw(2);
    struct dense dense = {grid.rows, grid.columns, leading, type, order, NULL};
    dense.values = upload(numbers, spread(dense, grid, numbers), type);
    return dense;
}

void expect_dense(struct dense dense, struct grid wanted)
{
    double complex numbers[ROOM];
    expect_numbers(dense.values, numbers, spread(dense, wanted, numbers), dense.type);
}

void *dense_descr(struct dense dense)
{
    void *descr;
    OK(cusparseCreateDnMat(&descr, dense.rows, dense.columns, dense.leading, dense.values,
                           dense.type, dense.order));
    return until_end(descr, cusparseDestroyDnMat);
}

void *vector_descr(struct dense dense)
{
    void *descr;
    OK(cusparseCreateDnVec(&descr, dense.rows, dense.values, dense.type));
    return until_end(descr, cusparseDestroyDnVec);
}

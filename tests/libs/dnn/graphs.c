/* The backend API: fused graphs, capture, refusals, misuse, and layers whose round trips are
 * counted. */
#include <math.h>

#include "building.h"
#include "support.h"

#define SHAPE(id, flag, ...) building_tensor(id, (int64_t[]){__VA_ARGS__}, flag)
#define VIRTUAL DNN_ATTR_TENSOR_IS_VIRTUAL

/* The operations come out of order, and every descriptor has ended when the work is done. */
static void test_a_captured_fusion(void)
{
    struct array x = DOUBLES(1, 1, 1, 6), w = DOUBLES(1, 1, 1, 2), y = DOUBLES(1, 1, 1, 5);
    void *sums = SHAPE(5, VIRTUAL, 1, 1, 1, 5), *shifted = SHAPE(6, VIRTUAL, 1, 1, 1, 5);
    void *operations[] = {
        building_pointwise(DNN_POINTWISE_RELU_FWD, shifted, NULL, SHAPE(3, 0, 1, 1, 1, 5)),
        building_pointwise(DNN_POINTWISE_ADD, sums,
                           SHAPE(4, DNN_ATTR_TENSOR_IS_BY_VALUE, 1, 1, 1, 1), shifted),
        building_convolution(0, SHAPE(1, 0, 1, 1, 1, 6), SHAPE(2, 0, 1, 1, 1, 2), sums)};
    int64_t size = 0;
    void *plan = building_plan(handle, 3, operations, &size),
         *workspace = DOUBLES(1, 1, size / 8 + 1).data;
    double shift = 0.125;
    IS_BAD(cudnnBackendExecute(handle, plan,
                               building_pack(3, (void *[]){x.data, w.data, y.data}, workspace)));
    IS_BAD(cudnnBackendExecute(
        handle, plan,
        building_pack(4, (void *[]){(char *)x.data + 4, w.data, y.data, &shift}, workspace)));
    IS_BAD(cudnnBackendExecute(handle, plan, plan));

    CUstream stream;
    CUgraph graph;
    CUgraphExec instance;
    OK(driver.cuStreamCreate(&stream, 0) || cudnnSetStream(handle, stream));
    OK(driver.cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cudnnBackendExecute(
        handle, plan, building_pack(4, (void *[]){x.data, w.data, y.data, &shift}, workspace)));
    OK(driver.cuStreamEndCapture(stream, &graph) || cudnnSetStream(handle, NULL));
    OK(building_end());
    IS_BAD(cudnnBackendFinalize(plan));
    shift = 9;
    expect(&y);
    OK(driver.cuGraphInstantiateWithFlags(&instance, graph, 0) ||
       driver.cuGraphLaunch(instance, stream));
    for (int i = 0; i < 5; i++)
        y.values[i] = fmax(x.values[i] * w.values[0] + x.values[i + 1] * w.values[1] + 0.125, 0);
    expect(&y);
    OK(driver.cuGraphExecDestroy(instance) || driver.cuGraphDestroy(graph));
}

/* Pinned memory is the device's too, but a value in it is read by the call, and not later. */
static void test_a_value_in_pinned_memory(void)
{
    struct array x = DOUBLES(1, 1, 4), y = DOUBLES(1, 1, 4);
    void *sum = building_pointwise(DNN_POINTWISE_ADD, SHAPE(1, 0, 1, 1, 1, 4),
                                   SHAPE(3, DNN_ATTR_TENSOR_IS_BY_VALUE, 1, 1, 1, 1),
                                   SHAPE(2, 0, 1, 1, 1, 4));
    int64_t size = 0;
    double *shift;
    void *plan = building_plan(handle, 1, &sum, &size);
    OK(driver.cuMemAllocHost_v2((void **)&shift, sizeof *shift));
    void *pack =
        building_pack(3, (void *[]){x.data, y.data, shift}, DOUBLES(1, 1, size / 8 + 1).data);
    for (int round = 0; round < 20; round++) {
        *shift = round;
        OK(cudnnBackendExecute(handle, plan, pack));
        *shift = -1;
        for (int i = 0; i < y.count; i++)
            y.values[i] = x.values[i] + round;
        expect(&y);
    }
    OK(building_end() || driver.cuMemFreeHost(shift));
}

static void run_pointwise(int mode, const struct array *x, const struct array *b,
                          const struct array *y)
{
    int64_t size;
    void *operation =
        building_pointwise(mode, SHAPE(1, 0, 1, 1, 1, 16), b ? SHAPE(3, 0, 1, 1, 1, 16) : NULL,
                           SHAPE(2, 0, 1, 1, 1, 16));
    OK(cudnnBackendExecute(
        handle, building_plan(handle, 1, &operation, &size),
        building_pack(b ? 3 : 2, (void *[]){x->data, y->data, b ? b->data : NULL}, NULL)));
    OK(building_end());
    download(y);
}

static void test_activations_and_their_slopes(void)
{
    struct array x = DOUBLES(1, 1, 16), moved = DOUBLES(1, 1, 16), y = DOUBLES(1, 1, 16),
                 dy = DOUBLES(1, 1, 16), dx = DOUBLES(1, 1, 16);
    for (int i = 0; i < 16; i++)
        moved.values[i] = x.values[i] + 1e-7;
    upload(&moved);
    for (int mode = 0; mode < 8; mode++) {
        run_pointwise(DNN_POINTWISE_RELU_FWD + mode, &moved, NULL, &y);
        run_pointwise(DNN_POINTWISE_RELU_BWD + mode, &x, &dy, &dx);
        for (int i = 0; i < 16; i++) {
            double v = x.values[i], gate = 1 / (1 + exp(-v));
            double exact =
                (double[]){fmax(v, 0),
                           tanh(v),
                           gate,
                           v > 0 ? v : expm1(v),
                           v * (1 + erf(v / sqrt(2))) / 2,
                           log1p(exp(v)),
                           v * gate,
                           v * (1 + tanh(sqrt(2 / M_PI) * (v + 0.044715 * v * v * v))) / 2}[mode];
            CHECK(fabs((y.values[i] - exact) * 1e7 * dy.values[i] - dx.values[i]) < 1e-6);
        }
    }
}

/* Two heads of 70 queries share two keys. */
static void test_attention_as_one_operation(void)
{
    struct array q = DOUBLES(1, 2, 70, 1), k = DOUBLES(1, 1, 2, 1), v = DOUBLES(1, 1, 2, 1),
                 o = DOUBLES(1, 2, 70, 1), sums = DOUBLES(1, 2, 70, 1);
    void *operation = MAKE(
        OPERATION_SDPA_FWD, CHILD(OPERATION_SDPA_FWD_QDESC, SHAPE(1, 0, 1, 2, 70, 1)),
        CHILD(OPERATION_SDPA_FWD_KDESC, SHAPE(2, 0, 1, 1, 2, 1)),
        CHILD(OPERATION_SDPA_FWD_VDESC, SHAPE(3, 0, 1, 1, 2, 1)),
        CHILD(OPERATION_SDPA_FWD_ODESC, SHAPE(4, 0, 1, 2, 70, 1)),
        CHILD(OPERATION_SDPA_FWD_STATSDESC, SHAPE(5, 0, 1, 2, 70, 1)),
        CHILD(OPERATION_SDPA_FWD_SCALEDESC, SHAPE(6, DNN_ATTR_TENSOR_IS_BY_VALUE, 1, 1, 1, 1)));
    int64_t size = 0;
    void *plan = building_plan(handle, 1, &operation, &size);
    OK(cudnnBackendExecute(
        handle, plan,
        building_pack(6, (void *[]){q.data, k.data, v.data, o.data, sums.data, &(double){3}},
                      DOUBLES(1, 1, size / 8).data)));
    OK(building_end());
    for (int i = 0; i < q.count; i++) {
        double first = exp(3 * q.values[i] * k.values[0]),
               second = exp(3 * q.values[i] * k.values[1]);
        o.values[i] = (first * v.values[0] + second * v.values[1]) / (first + second);
        sums.values[i] = log(first + second);
    }
    expect(&o);
    expect(&sums);
}

static void test_success_leaves_no_reason(void)
{
    char reason[256];
    int64_t size;
    cudnnGetLastErrorString(reason, sizeof reason);
    void *copy = building_pointwise(DNN_POINTWISE_IDENTITY, SHAPE(1, 0, 1, 1, 1, 4), NULL,
                                    SHAPE(2, 0, 1, 1, 1, 4));
    CHECK(building_plan(handle, 1, &copy, &size) && !building_end());
    cudnnGetLastErrorString(reason, sizeof reason);
    CHECK(!*reason);
}

static void test_refusals(void)
{
    int64_t size;
    void *x = SHAPE(1, 0, 1, 1, 2, 2), *y = SHAPE(2, 0, 1, 1, 2, 2);
    void *unknown =
        building_make(DNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR - 2,
                      (struct setting[]){{2002, DNN_TYPE_BACKEND_DESCRIPTOR, 1, &x}, {0}});
    void *limited =
        MAKE(OPERATION_MATMUL, CHILD(OPERATION_MATMUL_ADESC, x), CHILD(OPERATION_MATMUL_BDESC, x),
             CHILD(OPERATION_MATMUL_CDESC, y), CHILD(OPERATION_MATMUL_DESC + 2, x));
    /* Since cuDNN 9.22 a tensor can have a pointer to its value, in an attribute after those that
     * we know. */
    const int64_t ones[] = {1, 1, 1, 1};
    void *constant =
        MAKE(TENSOR, ENUM(TENSOR_DATA_TYPE, DATA_TYPE, DNN_DATA_DOUBLE),
             LIST(TENSOR_DIMENSIONS, INT64, 4, ones), LIST(TENSOR_STRIDES, INT64, 4, ones),
             NUMBER(TENSOR_UNIQUE_ID, 3), NUMBER(TENSOR_BYTE_ALIGNMENT, 8),
             LIST(TENSOR_REORDERING_MODE + 1, VOID_PTR, 1, (const void *[]){&one}));
    void *sum = building_pointwise(DNN_POINTWISE_ADD, x, constant, y);
    CHECK(!building_plan(handle, 1, &sum, &size));
    CHECK(!building_plan(handle, 1, &unknown, &size) && !building_plan(handle, 1, &limited, &size));
    OK(building_end());
    void *wrong = building_convolution(0, SHAPE(1, 0, 1, 1, 4, 4), SHAPE(2, 0, 1, 1, 2, 2),
                                       SHAPE(3, 0, 1, 1, 4, 4));
    building_plan(handle, 1, &wrong, &size);
    CHECK(building_end() == DNN_STATUS_BAD_PARAM_SHAPE_MISMATCH);
}

void test_graphs(void)
{
    test_a_captured_fusion();
    test_a_value_in_pinned_memory();
    test_activations_and_their_slopes();
    test_attention_as_one_operation();
    test_success_leaves_no_reason();
    test_refusals();
    sweep();
}

/* A plan is an object of its handle's server, whichever device is current when it ends. */
void test_two_servers(void)
{
    struct array x = DOUBLES(1, 1, 4), y = DOUBLES(1, 1, 4);
    void *copy = building_pointwise(DNN_POINTWISE_IDENTITY, SHAPE(1, 0, 1, 1, 1, 4), NULL,
                                    SHAPE(2, 0, 1, 1, 1, 4));
    int64_t size;
    void *plan = building_plan(handle, 1, &copy, &size), *other;
    CUcontext first, second;
    OK(driver.cuDevicePrimaryCtxRetain(&first, 0) || driver.cuDevicePrimaryCtxRetain(&second, 1));
    OK(cudnnBackendExecute(handle, plan, building_pack(2, (void *[]){x.data, y.data}, NULL)));
    OK(driver.cuCtxSetCurrent(second) || cudnnCreate(&other));
    CUdeviceptr there;
    OK(driver.cuMemAlloc_v2(&there, 64));
    CHECK(cudnnBackendExecute(other, plan,
                              building_pack(2, (void *[]){(void *)there, (void *)there}, NULL)));
    OK(building_end() || driver.cuCtxSynchronize() || driver.cuCtxSetCurrent(first));
    y.values = x.values;
    expect(&y);
}

/* It ends with a tensor that is larger than its memory, which fails the context. */
void test_misuse(void)
{
    struct array x = DOUBLES(1, 2, 3, 4), y = DOUBLES(1, 2, 3, 5);
    void *stale;
    OK(cudnnCreateTensorDescriptor(&stale) || cudnnDestroyTensorDescriptor(stale));
    IS_BAD(cudnnAddTensor(handle, &one, stale, x.data, &one, BOTH(x)));
    IS_BAD(cudnnAddTensor(&stale, &one, BOTH(x), &one, BOTH(x)));
    IS_BAD(cudnnAddTensor(handle, &one, BOTH(x), &one, BOTH(y)));
    IS_BAD(cudnnAddTensor(handle, NULL, BOTH(x), &one, BOTH(x)));
    IS_BAD(cudnnAddTensor(handle, &one, handle, x.data, &one, BOTH(x)));
    IS_BAD(cudnnSetTensor4dDescriptor(y.descriptor, 0, DNN_DATA_DOUBLE, 1, -1, 1, 1));
    IS_BAD(cudnnBatchNormalizationForwardInference(handle, 1, &one, &zero, BOTH(x), BOTH(x),
                                                   BOTH(x), x.data, x.data, x.data, 0.1));
    IS_BAD(cudnnBackendFinalize(&stale));
    expect(&x);
    OK(cudnnSetTensor4dDescriptor(y.descriptor, 0, DNN_DATA_DOUBLE, 1, 1, 1 << 14, 1 << 14));
    OK(cudnnAddTensor(handle, &one, BOTH(y), &one, BOTH(y)));
    CHECK(driver.cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
}

/* Trains as PyTorch does: a plan for each direction of a convolution, and fresh descriptors for a
 * norm. */
static void run_layer(int height, void **plans, void *const *data)
{
    int64_t size;
    for (int direction = 0; direction < 3; direction++) {
        if (!plans[direction]) {
            void *operation =
                building_convolution(direction, SHAPE(1, 0, 2, 1, height, 1),
                                     SHAPE(2, 0, 1, 1, 1, 1), SHAPE(3, 0, 2, 1, height, 1));
            plans[direction] = building_plan(handle, 1, &operation, &size);
        }
        OK(cudnnBackendExecute(handle, plans[direction], building_pack(3, (void **)data, NULL)));
    }
    void *x, *p, *w = data[1];
    size_t bytes;
    OK(cudnnCreateTensorDescriptor(&x) || cudnnCreateTensorDescriptor(&p));
    OK(cudnnSetTensorNdDescriptor(x, DNN_DATA_DOUBLE, 4, (int[]){2, 1, height, 1},
                                  (int[]){height, height, 1, 1}));
    OK(cudnnSetTensorNdDescriptor(p, DNN_DATA_DOUBLE, 4, (int[]){1, 1, 1, 1}, (int[]){1, 1, 1, 1}));
    OK(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(handle, 1, 0, x, x, x, p, NULL,
                                                                &bytes));
    OK(cudnnGetBatchNormalizationTrainingExReserveSpaceSize(handle, 1, 0, NULL, x, &bytes));
    OK(cudnnGetBatchNormalizationBackwardExWorkspaceSize(handle, 1, 0, x, x, x, x, x, p, NULL,
                                                         &bytes));
    OK(cudnnBatchNormalizationForwardTrainingEx(handle, 1, 0, &one, &zero, x, data[0], NULL, NULL,
                                                x, data[2], p, w, w, 0.1, w, w, 0.1, w, w, NULL,
                                                NULL, 0, NULL, 0));
    OK(cudnnBatchNormalizationBackwardEx(handle, 1, 0, &one, &zero, &one, &zero, x, data[0], NULL,
                                         NULL, x, data[2], NULL, NULL, x, data[0], p, w, NULL, w, w,
                                         0.1, w, w, NULL, NULL, 0, NULL, 0));
    OK(cudnnDestroyTensorDescriptor(x) || cudnnDestroyTensorDescriptor(p));
}

void run_layers(int shapes, int steps)
{
    void *plans[4][3] = {0},
         *data[] = {DOUBLES(2, 1, 4).data, DOUBLES(1, 1, 1).data, DOUBLES(2, 1, 4).data};
    for (int step = 0; step < steps; step++) {
        for (int i = 0; i < shapes; i++)
            run_layer(1 + i, plans[i], data);
        OK(driver.cuCtxSynchronize());
    }
    OK(building_end());
}

/* cuBLAS against loops on the host. Numbers are small integers, so every type computes exactly. */
#include <cublasLt.h>
#include <cublas_v2.h>

#include <vector>

#include "support/cuda_check.cuh"

#define BLAS(call) EXPECT_EQ(call, CUBLAS_STATUS_SUCCESS)

constexpr int M = 5, N = 3, K = 4, LD = 8, STRIDE = LD * LD, BATCH = 2;
constexpr auto AS_IS = CUBLAS_OP_N, TURNED = CUBLAS_OP_T;
static cublasHandle_t handle;

template <typename T> struct Matrices : Buffer<T, BATCH * STRIDE> {
    std::vector<double> before;

    explicit Matrices(int seed)
    {
        for (int i = 0; i < BATCH * STRIDE; i++) {
            before.push_back((i * 7 + seed) % 5 - 2);
            this->host[i] = T(before[i]);
        }
        BLAS(cublasSetVector(BATCH * STRIDE, sizeof(T), this->host, 1, this->device, 1));
    }

    double at(int row, int column, bool turned, int batch = 0) const
    {
        return before[batch * STRIDE + (turned ? column + row * LD : row + column * LD)];
    }

    void expect(const std::vector<double> &wanted, double tolerance = 0)
    {
        this->download();
        for (int i = 0; i < BATCH * STRIDE; i++)
            if (!(fabs(double(this->host[i]) - wanted[i]) <= tolerance))
                FAIL("element %d is %g, not %g", i, double(this->host[i]), wanted[i]);
    }
};

/* 2 op(A) op(B) + 3 C in the corner of each of `batch` matrices, and C elsewhere. */
template <typename In, typename Out>
static std::vector<double> product(Matrices<In> &a, bool turn_a, Matrices<In> &b, bool turn_b,
                                   Matrices<Out> &c, int batch = 1, bool by_rows = false)
{
    std::vector<double> result = c.before;
    for (int i = 0; i < batch * M * N; i++) {
        int row = i % M, column = i / M % N, which = i / (M * N);
        double &cell = result[which * STRIDE + (by_rows ? column + row * LD : row + column * LD)];
        cell *= 3;
        for (int k = 0; k < K; k++)
            cell += 2 * a.at(row, k, turn_a, which) * b.at(k, column, turn_b, which);
    }
    return result;
}

template <typename In, typename Out, typename Scalar>
static void multiply(cudaDataType in, cudaDataType out, cublasComputeType_t compute)
{
    Scalar alpha(2.0), beta(3.0);
    for (int turns = 0; turns < 4; turns++) {
        Matrices<In> a(1), b(2);
        Matrices<Out> c(3);
        BLAS(cublasGemmStridedBatchedEx(handle, turns & 1 ? TURNED : AS_IS,
                                        turns & 2 ? TURNED : AS_IS, M, N, K, &alpha, a.device, in,
                                        LD, STRIDE, b.device, in, LD, STRIDE, &beta, c.device, out,
                                        LD, STRIDE, BATCH, compute, CUBLAS_GEMM_DEFAULT));
        c.expect(product(a, turns & 1, b, turns & 2, c, BATCH));
    }
}

static void products_are_right_in_every_type()
{
    multiply<float, float, float>(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32);
    multiply<double, double, double>(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F);
    multiply<__half, __half, __half>(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F);
    multiply<__half, float, float>(CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
    multiply<__nv_bfloat16, __nv_bfloat16, float>(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F);
}

static void lists_of_pointers_and_scalars_on_the_device_are_followed()
{
    Matrices<float> a(1), b(2), c(3);
    Buffer<float *, 3 * BATCH> lists;
    Buffer<float, 2> scalars;
    float *starts[] = {a.device, b.device, c.device};
    for (int i = 0; i < 3 * BATCH; i++)
        lists[i] = starts[i / BATCH] + i % BATCH * STRIDE;
    scalars[0] = 2, scalars[1] = 3;
    lists.upload(), scalars.upload();
    BLAS(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    BLAS(cublasSgemmBatched_64(handle, TURNED, AS_IS, M, N, K, scalars.device, lists.device, LD,
                               lists.device + BATCH, LD, scalars.device + 1,
                               lists.device + 2 * BATCH, LD, BATCH));
    BLAS(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
    c.expect(product(a, true, b, false, c, BATCH));
}

static void vectors_follow_their_increments()
{
    Matrices<double> a(1), x(2), y(3);
    double two = 2, three = 3, dot = 0, wanted_dot = 0;
    std::vector<double> wanted = y.before;
    BLAS(cublasDgemv(handle, TURNED, M, N, &two, a.device, LD, x.device, 2, &three, y.device, 3));
    BLAS(cublasDaxpy(handle, N, &three, x.device, -1, y.device, 3));
    BLAS(cublasDscal(handle, N, &two, y.device, 3));
    BLAS(cublasDdot(handle, N, x.device, 2, y.device, 3, &dot));
    for (int i = 0; i < N; i++) {
        double &cell = wanted[3 * i] *= 3;
        for (int j = 0; j < M; j++)
            cell += 2 * a.at(j, i, false) * x.before[2 * j];
        cell = 2 * (cell + 3 * x.before[N - 1 - i]);
        wanted_dot += x.before[2 * i] * cell;
    }
    y.expect(wanted);
    EXPECT(dot == wanted_dot);
}

static void a_triangular_system_is_solved()
{
    Matrices<float> a(1), b(2);
    float two = 2;
    BLAS(cublasStrsm(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, AS_IS, CUBLAS_DIAG_UNIT, M,
                     N, &two, a.device, LD, b.device, LD));
    std::vector<double> wanted = b.before;
    for (int i = 0; i < M * N; i++) {
        double *column = &wanted[i / M * LD];
        column[i % M] *= 2;
        for (int k = 0; k < i % M; k++)
            column[i % M] -= a.at(i % M, k, false) * column[k];
    }
    b.expect(wanted);
}

static cublasLtMatrixLayout_t layout(int rows, int columns, int32_t order)
{
    cublasLtMatrixLayout_t made;
    BLAS(cublasLtMatrixLayoutCreate(&made, CUDA_R_32F, rows, columns, LD));
    BLAS(
        cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order));
    return made;
}

static void multiply_with_lt(int32_t order, cublasLtEpilogue_t epilogue)
{
    Matrices<float> a(1), b(2), c(3), d(3), bias(4);
    float alpha = 2, beta = 3;
    cublasLtHandle_t lt;
    cublasLtMatmulDescOpaque_t matmul;
    cublasLtMatmulPreferenceOpaque_t preference;
    cublasLtMatmulHeuristicResult_t choice;
    cublasLtMatrixLayout_t layouts[] = {layout(K, M, order), layout(K, N, order),
                                        layout(M, N, order)};
    int count = 0;
    BLAS(cublasLtCreate(&lt));
    BLAS(cublasLtMatmulDescInit(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    BLAS(cublasLtMatmulPreferenceInit(&preference));
    BLAS(cublasLtMatmulDescSetAttribute(&matmul, CUBLASLT_MATMUL_DESC_TRANSA, &TURNED,
                                        sizeof TURNED));
    BLAS(cublasLtMatmulDescSetAttribute(&matmul, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                        sizeof epilogue));
    BLAS(cublasLtMatmulDescSetAttribute(&matmul, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias.device,
                                        sizeof(void *)));
    BLAS(cublasLtMatmulAlgoGetHeuristic(lt, &matmul, layouts[0], layouts[1], layouts[2], layouts[2],
                                        &preference, 1, &choice, &count));
    EXPECT_EQ(count, 1);
    BLAS(cublasLtMatmul(lt, &matmul, &alpha, a.device, layouts[0], b.device, layouts[1], &beta,
                        c.device, layouts[2], d.device, layouts[2], &choice.algo, nullptr, 0,
                        nullptr));
    for (auto made : layouts)
        BLAS(cublasLtMatrixLayoutDestroy(made));
    BLAS(cublasLtDestroy(lt));

    bool by_rows = order == CUBLASLT_ORDER_ROW;
    std::vector<double> wanted = product(a, !by_rows, b, by_rows, c, 1, by_rows);
    for (int i = 0; epilogue & CUBLASLT_EPILOGUE_BIAS && i < M * N; i++) {
        double &x = wanted[i % M + i / M * LD] += bias.before[i % M];
        x = epilogue & CUBLASLT_EPILOGUE_GELU ? x * (1 + erf(x / sqrt(2))) / 2 : fmax(x, 0);
    }
    d.expect(wanted, 1e-3);
    c.expect(c.before);
}

static void lt_knows_both_orders_and_epilogues()
{
    multiply_with_lt(CUBLASLT_ORDER_ROW, CUBLASLT_EPILOGUE_DEFAULT);
    multiply_with_lt(CUBLASLT_ORDER_COL, CUBLASLT_EPILOGUE_RELU_BIAS);
    multiply_with_lt(CUBLASLT_ORDER_COL, CUBLASLT_EPILOGUE_GELU_BIAS);
}

static void a_captured_product_runs_when_its_graph_does()
{
    Matrices<float> a(1), b(2), c(3);
    float alpha = 2, beta = 3;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&stream));
    BLAS(cublasSetStream(handle, stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    BLAS(cublasSgemm(handle, AS_IS, AS_IS, M, N, K, &alpha, a.device, LD, b.device, LD, &beta,
                     c.device, LD));
    CHECK(cudaStreamEndCapture(stream, &graph));
    alpha = 100;
    c.expect(c.before);
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));
    c.expect(product(a, false, b, false, c));
    BLAS(cublasSetStream(handle, nullptr));
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaStreamDestroy(stream));
}

static void wrong_sizes_get_cublass_statuses_and_change_nothing()
{
    Matrices<float> a(1);
    float one = 1, *p = a.device;
    EXPECT_EQ(cublasSgemm(handle, AS_IS, AS_IS, M, N, K, &one, p, M - 1, p, LD, &one, p, LD),
              CUBLAS_STATUS_INVALID_VALUE);
    EXPECT_EQ(cublasSgemm(handle, AS_IS, AS_IS, -1, N, K, &one, p, LD, p, LD, &one, p, LD),
              CUBLAS_STATUS_INVALID_VALUE);
    EXPECT_EQ(cublasSgemv(handle, AS_IS, M, N, &one, p, LD, p, 0, &one, p, 1),
              CUBLAS_STATUS_INVALID_VALUE);
    EXPECT_EQ(cublasSscal(nullptr, 1, &one, p, 1), CUBLAS_STATUS_NOT_INITIALIZED);
    BLAS(cublasSgemm(handle, AS_IS, AS_IS, 0, N, K, &one, p, LD, p, LD, &one, p, LD));
    a.expect(a.before);
}

/* For kerf's devices only. With a count: that many steps, each a product and a wait. */
static int misbehave_or_repeat(const char *what)
{
    float one = 1, *p;
    CHECK(cudaMalloc(&p, STRIDE * sizeof *p));
    for (int i = 0; i < atoi(what); i++) {
        BLAS(cublasSgemm(handle, AS_IS, AS_IS, M, N, K, &one, p, LD, p, LD, &one, p, LD));
        CHECK(cudaDeviceSynchronize());
    }
    if (strcmp(what, "misbehave") == 0) {
        int unit = 1;
        EXPECT_EQ(cublasGemmEx(handle, AS_IS, AS_IS, 4, 4, 4, &unit, p, CUDA_R_8I, 4, p, CUDA_R_8I,
                               4, &unit, p, CUDA_R_32I, 4, CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT),
                  CUBLAS_STATUS_NOT_SUPPORTED);
        CHECK(cudaDeviceSynchronize());
        BLAS(cublasSgemm(handle, AS_IS, AS_IS, M, N, K, &one, p, LD, p, LD, &one, p, 1 << 20));
        EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    }
    if (strcmp(what, "unserved") == 0) {
        EXPECT_EQ(cublasSasum(handle, 1, p, 1, &one), CUBLAS_STATUS_NOT_SUPPORTED);
        EXPECT_EQ(cudaStreamSynchronize(nullptr), cudaErrorLaunchFailure);
        EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorLaunchFailure);
    }
    cublasDestroy(handle);
    return 0;
}

__global__ void fill_tenths(float *x)
{
    x[blockIdx.x * blockDim.x + threadIdx.x] = 0.1f;
}

static void long_sums_do_not_drift()
{
    const int n = 1 << 23;
    float *x, one = 1, zero = 0, sums[5];
    CHECK(cudaMalloc(&x, (n + 5) * sizeof *x));
    fill_tenths<<<n / 256, 256>>>(x);
    BLAS(cublasSgemv(handle, AS_IS, 1, n, &one, x, 1, x, -1, &zero, x + n + 1, 1));
    BLAS(cublasSgemv(handle, CUBLAS_OP_T, n, 1, &one, x, n, x, 1, &zero, x + n + 2, 1));
    BLAS(cublasSgemm(handle, AS_IS, AS_IS, 1, 1, n, &one, x, 1, x, n, &zero, x + n + 3, 1));
    BLAS(cublasSgemm(handle, CUBLAS_OP_T, CUBLAS_OP_T, 1, 1, n, &one, x, n, x, 1, &zero, x + n + 4,
                     1));
    CHECK(cudaMemcpy(sums + 1, x + n + 1, 4 * sizeof *x, cudaMemcpyDefault));
    BLAS(cublasSdot(handle, n, x, 1, x, 1, &sums[0]));
    for (float sum : sums)
        EXPECT(fabs(sum / (n * (double)0.1f * 0.1f) - 1) < 1e-4);
    CHECK(cudaFree(x));
}

int main(int argc, char **argv)
{
    BLAS(cublasCreate(&handle));
    if (argc > 1)
        return misbehave_or_repeat(argv[1]);
    RUN(products_are_right_in_every_type);
    RUN(lists_of_pointers_and_scalars_on_the_device_are_followed);
    RUN(vectors_follow_their_increments);
    RUN(a_triangular_system_is_solved);
    RUN(lt_knows_both_orders_and_epilogues);
    RUN(a_captured_product_runs_when_its_graph_does);
    RUN(wrong_sizes_get_cublass_statuses_and_change_nothing);
    RUN(long_sums_do_not_drift);
    BLAS(cublasDestroy(handle));
}

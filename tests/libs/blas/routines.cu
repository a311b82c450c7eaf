/*
 * cuBLAS against loops on the host. With no argument it runs what any GPU from compute capability
 * 8.0 on must pass too. Numbers are small integers, so that every type computes exactly.
 */
#include <cublasXt.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libs/blas/factors.cuh"
#include "libs/blas/level1.cuh"
#include "libs/blas/level2.cuh"
#include "libs/blas/level3.cuh"
#include "libs/blas/lt.cuh"

#define IN_EVERY_TYPE_AND_FORM(test)                                                               \
    static void test##_in_every_type()                                                             \
    {                                                                                              \
        for (bool is_second : {true, false}) {                                                     \
            BLAS(cublasSetPointerMode(handle, cublasPointerMode_t(second_form = is_second)));      \
            test<float>(), test<double>(), test<cuComplex>(), test<cuDoubleComplex>();             \
        }                                                                                          \
    }
IN_EVERY_TYPE_AND_FORM(level_1)
IN_EVERY_TYPE_AND_FORM(level_2)
IN_EVERY_TYPE_AND_FORM(level_3)
IN_EVERY_TYPE_AND_FORM(factorisations)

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

    void expect(const std::vector<double> &wanted)
    {
        this->download();
        for (int i = 0; i < BATCH * STRIDE; i++)
            if (double(this->host[i]) != wanted[i])
                FAIL("element %d is %g, not %g", i, double(this->host[i]), wanted[i]);
    }
};

/* 2 op(A) op(B) + 3 C in the corner of each of `batch` matrices, and C elsewhere. */
template <typename In, typename Out>
static std::vector<double> product(Matrices<In> &a, bool turn_a, Matrices<In> &b, bool turn_b,
                                   Matrices<Out> &c, int batch = 1)
{
    std::vector<double> result = c.before;
    for (int i = 0; i < batch * M * N; i++) {
        int row = i % M, column = i / M % N, which = i / (M * N);
        double &cell = result[which * STRIDE + row + column * LD];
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

static void products_are_right_in_mixed_types()
{
    multiply<float, float, float>(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32);
    multiply<double, double, double>(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F);
    multiply<__half, __half, __half>(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F);
    multiply<__half, float, float>(CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
    multiply<__nv_bfloat16, __nv_bfloat16, float>(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F);
}

static void vectors_of_halves_are_computed_as_floats()
{
    Matrices<__half> a(1), x(2), y(3);
    Matrices<float> wide(4);
    float two = 2, three = 3;
    __half dot;
    std::vector<double> wanted = y.before, wide_wanted = wide.before;
    BLAS(cublasHSSgemvStridedBatched(handle, AS_IS, M, N, &two, a.device, LD, 0, x.device, 1, 0,
                                     &three, wide.device, 1, 0, 1));
    BLAS(cublasAxpyEx(handle, M, &two, CUDA_R_32F, x.device, CUDA_R_16F, 1, y.device, CUDA_R_16F, 2,
                      CUDA_R_32F));
    BLAS(cublasScalEx(handle, M, &three, CUDA_R_32F, y.device, CUDA_R_16F, 2, CUDA_R_32F));
    BLAS(cublasDotEx(handle, M, x.device, CUDA_R_16F, 1, y.device, CUDA_R_16F, 2, &dot, CUDA_R_16F,
                     CUDA_R_32F));
    double sum = 0;
    for (int i = 0; i < M; i++) {
        wanted[2 * i] = 3 * (wanted[2 * i] + 2 * x.before[i]);
        sum += x.before[i] * wanted[2 * i];
        wide_wanted[i] *= 3;
        for (int j = 0; j < N; j++)
            wide_wanted[i] += 2 * a.at(i, j, false) * x.before[j];
    }
    y.expect(wanted), wide.expect(wide_wanted);
    EXPECT(double(dot) == sum);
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

__global__ void fill_tenths(float *x)
{
    x[blockIdx.x * blockDim.x + threadIdx.x] = 0.1f;
}

static void long_sums_do_not_drift()
{
    const int n = 1 << 23;
    float *x, one = 1, zero = 0, sums[7];
    CHECK(cudaMalloc(&x, (n + 6) * sizeof *x));
    fill_tenths<<<n / 256, 256>>>(x);
    BLAS(cublasSgemv(handle, AS_IS, 1, n, &one, x, 1, x, -1, &zero, x + n + 1, 1));
    BLAS(cublasSgemv(handle, CUBLAS_OP_T, n, 1, &one, x, n, x, 1, &zero, x + n + 2, 1));
    BLAS(cublasSgemm(handle, AS_IS, AS_IS, 1, 1, n, &one, x, 1, x, n, &zero, x + n + 3, 1));
    BLAS(cublasSgemm(handle, CUBLAS_OP_T, CUBLAS_OP_T, 1, 1, n, &one, x, n, x, 1, &zero, x + n + 4,
                     1));
    BLAS(cublasSsyrk(handle, LOWER, AS_IS, 1, n, &one, x, 1, &zero, x + n + 5, 1));
    CHECK(cudaMemcpy(sums + 1, x + n + 1, 5 * sizeof *x, cudaMemcpyDefault));
    BLAS(cublasSasum(handle, n, x, 1, &sums[6]));
    sums[6] *= 0.1f;
    BLAS(cublasSdot(handle, n, x, 1, x, 1, &sums[0]));
    for (float sum : sums)
        EXPECT(fabs(sum / (n * (double)0.1f * 0.1f) - 1) < 1e-4);
    CHECK(cudaFree(x));
}

static void stale_and_made_up_objects_are_refused()
{
    cublasHandle_t stale;
    cublasLtMatrixLayout_t layout;
    Buffer<float, 1> x;
    float one = 1;
    BLAS(cublasCreate(&stale));
    BLAS(cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, 1, 1, 1));
    BLAS(cublasLtMatrixLayoutDestroy(layout));
    BLAS(cublasDestroy(stale));
    for (auto bad : {stale, cublasHandle_t(0x123450)})
        EXPECT_EQ(cublasSscal(bad, 1, &one, x.device, 1), CUBLAS_STATUS_NOT_INITIALIZED);
    void *closed = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (auto bad : {layout, cublasLtMatrixLayout_t(0x123450), cublasLtMatrixLayout_t(closed)})
        EXPECT_EQ(cublasLtMatrixLayoutSetAttribute(bad, CUBLASLT_MATRIX_LAYOUT_TYPE, &one, 4),
                  CUBLAS_STATUS_INVALID_VALUE);
}

static void destroying_a_handle_waits_for_the_device()
{
    constexpr int n = 16;
    float *x, one = 1, zero = 0;
    CHECK(cudaMallocManaged(&x, 2 * n * n * sizeof *x));
    std::fill_n(x, 2 * n * n, 1);
    cublasHandle_t own;
    BLAS(cublasCreate(&own));
    CHECK(cudaLaunchHostFunc(
        nullptr, [](void *) { usleep(100000); }, nullptr));
    BLAS(cublasSgemm(own, AS_IS, AS_IS, n, n, n, &one, x, n, x, n, &zero, x + n * n, n));
    BLAS(cublasDestroy(own));
    EXPECT(x[2 * n * n - 1] == n);
    CHECK(cudaFree(x));
}

/* Each has a shape that none before it had. */
static void take_new_lt_shapes(int count)
{
    Buffer<float, 1 << 12> x;
    float one = 1, *p = x.device;
    for (int i = 1; i <= count; i++) {
        Product product(M, i, K, LD);
        product.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU_BIAS);
        product.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, p);
        product.multiply(product.choose(), &one, p, p, &one, p + 2048, p + 2048);
    }
    CHECK(cudaDeviceSynchronize());
}

/* Each step has sizes that no step before it had, and one wait. */
static void take_steps(int count)
{
    Buffer<float, 1 << 12> x;
    float one = 1, *p = x.device;
    for (int i = 1; i <= count; i++) {
        BLAS(cublasSetStream(handle, nullptr));
        BLAS(cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH));
        BLAS(cublasSgemm(handle, AS_IS, AS_IS, M, i, K, &one, p, LD, p, LD, &one, p + 2048, LD));
        BLAS(cublasGemmEx(handle, AS_IS, AS_IS, M, i, K, &one, p, CUDA_R_16F, LD, p, CUDA_R_16F, LD,
                          &one, p + 2048, CUDA_R_32F, LD, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
        BLAS(cublasSscal(handle, i, &one, p, 1));
        Product(M, N, K, LD).run(&one, p, p, &one, p + 2048, p + 2048);
        CHECK(cudaDeviceSynchronize());
    }
}

/* For kerf's devices only. Each leaves the context with an error. */
static void misbehave(const char *how)
{
    Operand<float> a(1);
    Buffer<int, M> pivots;
    float one = 1, *p = a.device;
    cudaError_t error = cudaErrorLaunchFailure;
    if (strcmp(how, "outside") == 0) {
        EXPECT_EQ(cublasGemmEx(handle, AS_IS, AS_IS, 4, 4, 4, &one, p, CUDA_R_16F, 4, p, CUDA_R_32F,
                               4, &one, p, CUDA_R_32F, 4, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
                  CUBLAS_STATUS_NOT_SUPPORTED);
        CHECK(cudaDeviceSynchronize());
        BLAS(cublasSgemm(handle, AS_IS, AS_IS, M, N, K, &one, p, LD, p, LD, &one, p, 1 << 28));
        error = cudaErrorIllegalAddress;
    } else if (strcmp(how, "pivots") == 0) {
        int info;
        BLAS(cublasSgetrsBatched(handle, AS_IS, M, 1, a.list, LD, pivots.device, a.list + 1, LD,
                                 &info, 1));
    } else {
        EXPECT_EQ(cublasXtSgemm(nullptr, AS_IS, AS_IS, 1, 1, 1, &one, p, 1, p, 1, &one, p, 1),
                  CUBLAS_STATUS_NOT_SUPPORTED);
    }
    EXPECT_EQ(cudaStreamSynchronize(nullptr), error);
    EXPECT_EQ(cudaDeviceSynchronize(), error);
    cublasDestroy(handle);
    exit(0);
}

static void run_for_any_gpu()
{
    RUN(level_1_in_every_type);
    RUN(level_2_in_every_type);
    RUN(level_3_in_every_type);
    RUN(factorisations_in_every_type);
    RUN(a_wide_triangle_of_a_product_is_whole);
    RUN(groups_have_sizes_of_their_own);
    RUN(products_are_right_in_mixed_types);
    RUN(vectors_of_halves_are_computed_as_floats);
    RUN(bytes_multiply_exactly);
    RUN(lt_knows_both_orders_and_batches);
    RUN(lt_adds_a_bias_and_activates);
    RUN(a_captured_product_runs_when_its_graph_does);
    RUN(wrong_sizes_get_cublass_statuses_and_change_nothing);
    RUN(long_sums_do_not_drift);
    RUN(destroying_a_handle_waits_for_the_device);
}

/* What NVIDIA's library serves on only some GPUs, or leaves undefined. */
static void run_for_the_software_device()
{
    RUN(a_singular_matrix_and_a_wrong_argument_are_told_by_their_places);
    RUN(lt_keeps_an_input_and_gives_gradients);
    RUN(lt_takes_a_factor_for_each_row_and_changes_layouts);
    RUN(eight_bit_floats_are_scaled_and_saturate);
    RUN(an_algorithm_can_be_chosen_by_hand);
    RUN(a_product_that_its_heuristic_does_not_cover_gets_its_own_status);
    RUN(stale_and_made_up_objects_are_refused);
}

/* The argument is "all", a count of steps, "shapes" and their count, or a way to misbehave. */
int main(int argc, char **argv)
{
    BLAS(cublasCreate(&handle));
    bool runs_all = argc > 1 && strcmp(argv[1], "all") == 0;
    if (argc == 1 || runs_all)
        run_for_any_gpu();
    else if (argc == 3)
        take_new_lt_shapes(atoi(argv[2]));
    else if (atoi(argv[1]))
        take_steps(atoi(argv[1]));
    else
        misbehave(argv[1]);
    if (runs_all)
        run_for_the_software_device();
    BLAS(cublasDestroy(handle));
}

/* cuBLASLt: layouts, epilogues, and the small types with their scales. */
#include <cuda_fp8.h>

#include "libs/blas/reference.cuh"

/* D = alpha A' B + beta C, with descriptors in the program's own memory. */
struct Product {
    cublasLtMatmulDescOpaque_t matmul;
    cublasLtMatrixLayout_t layouts[4];

    Product(int m, int n, int k, int step, std::vector<cudaDataType> types = {4, CUDA_R_32F},
            cublasComputeType_t compute = CUBLAS_COMPUTE_32F, cudaDataType scale = CUDA_R_32F)
    {
        BLAS(cublasLtMatmulDescInit(&matmul, compute, scale));
        set(CUBLASLT_MATMUL_DESC_TRANSA, TURNED);
        for (int i = 0; i < 4; i++)
            BLAS(cublasLtMatrixLayoutCreate(&layouts[i], types[i], i < 2 ? k : m, i ? n : m, step));
    }

    ~Product()
    {
        for (auto layout : layouts)
            BLAS(cublasLtMatrixLayoutDestroy(layout));
    }

    template <typename T> void set(cublasLtMatmulDescAttributes_t attribute, T value)
    {
        BLAS(cublasLtMatmulDescSetAttribute(&matmul, attribute, &value, sizeof value));
    }

    template <typename T> void lay_out(cublasLtMatrixLayoutAttribute_t attribute, T value)
    {
        for (auto layout : layouts)
            BLAS(cublasLtMatrixLayoutSetAttribute(layout, attribute, &value, sizeof value));
    }

    /* A handle of cuBLAS is one of cuBLASLt too, which PyTorch relies on. */
    cublasLtHandle_t lt = cublasLtHandle_t(handle);

    cublasLtMatmulHeuristicResult_t choose()
    {
        cublasLtMatmulPreferenceOpaque_t preference;
        cublasLtMatmulHeuristicResult_t choice;
        int count = 0;
        BLAS(cublasLtMatmulPreferenceInit(&preference));
        BLAS(cublasLtMatmulAlgoGetHeuristic(lt, &matmul, layouts[0], layouts[1], layouts[2],
                                            layouts[3], &preference, 1, &choice, &count));
        EXPECT_EQ(count, 1);
        return choice;
    }

    void multiply(cublasLtMatmulHeuristicResult_t choice, const void *alpha, void *a, void *b,
                  const void *beta, void *c, void *d, cublasStatus_t status = CUBLAS_STATUS_SUCCESS)
    {
        EXPECT_EQ(cublasLtMatmul(lt, &matmul, alpha, a, layouts[0], b, layouts[1], beta, c,
                                 layouts[2], d, layouts[3], &choice.algo, nullptr, 0, nullptr),
                  status);
    }

    void run(const void *alpha, void *a, void *b, const void *beta, void *c, void *d)
    {
        auto choice = choose();
        BLAS(cublasLtMatmulAlgoCheck(lt, &matmul, layouts[0], layouts[1], layouts[2], layouts[3],
                                     &choice.algo, &choice));
        multiply(choice, alpha, a, b, beta, c, d);
    }
};

static double gelu(double x)
{
    return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
}

static void lt_knows_both_orders_and_batches()
{
    Operand<float> a(1), b(2), c(3), d(4);
    float alpha = 2, beta = 3;
    Product product(M, N, K, LD);
    product.lay_out(CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW);
    product.lay_out(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, BATCH);
    product.lay_out(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t(STRIDE));
    product.run(&alpha, a.device, b.device, &beta, c.device, d.device);
    for (int at = 0; at < BATCH * M * N; at++) {
        int i = at % M, j = at / M % N, which = at / (M * N);
        d.at(j, i, which) = times(a.matrix(which), op(TURNED, b.matrix(which)), K, 2)(i, j) +
                            3. * c.at(j, i, which);
    }
    c.expect(), d.expect();
}

static void lt_adds_a_bias_and_activates()
{
    for (auto epilogue :
         {CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU_BIAS, CUBLASLT_EPILOGUE_GELU_BIAS}) {
        Operand<float> a(1), b(2), c(3), bias(4);
        float alpha = 2, beta = 3;
        Product product(M, N, K, LD);
        product.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
        product.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.device);
        product.run(&alpha, a.device, b.device, &beta, c.device, c.device);
        for (int at = 0; at < M * N; at++) {
            int i = at % M, j = at / M;
            double x = real(times(op(TURNED, a.matrix()), b.matrix(), K, 2)(i, j) +
                            3. * c.at(i, j) + bias.twin[i]);
            c.at(i, j) = epilogue & CUBLASLT_EPILOGUE_GELU   ? gelu(x)
                         : epilogue & CUBLASLT_EPILOGUE_RELU ? fmax(x, 0)
                                                             : x;
        }
        c.expect();
    }
}

static void lt_keeps_an_input_and_gives_gradients()
{
    for (bool is_gelu : {false, true}) {
        Operand<float> a(1), b(2), d(3), kept(4), sums(5);
        float alpha = 0.25, zero = 0;
        Matrix input = times(op(TURNED, a.matrix()), b.matrix(), K, alpha);
        Product product(LD, N, K, LD);
        product.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, kept.device);
        product.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t(is_gelu ? LD : 128));
        product.set(CUBLASLT_MATMUL_DESC_EPILOGUE,
                    is_gelu ? CUBLASLT_EPILOGUE_GELU_AUX : CUBLASLT_EPILOGUE_RELU_AUX);
        product.run(&alpha, a.device, b.device, &zero, d.device, d.device);
        product.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, sums.device);
        product.set(CUBLASLT_MATMUL_DESC_EPILOGUE,
                    is_gelu ? CUBLASLT_EPILOGUE_DGELU_BGRAD : CUBLASLT_EPILOGUE_DRELU_BGRAD);
        product.run(&alpha, a.device, b.device, &zero, d.device, d.device);
        std::fill_n(sums.twin.begin(), LD, 0);
        for (int at = 0; at < LD * N; at++) {
            double x = input(at % LD, at / LD).real();
            d.twin[at] = x * (is_gelu ? (gelu(x + 1e-5) - gelu(x - 1e-5)) / 2e-5 : x > 0);
            sums.twin[at % LD] += d.twin[at];
        }
        d.expect(), sums.expect();

        product.set(CUBLASLT_MATMUL_DESC_EPILOGUE,
                    is_gelu ? CUBLASLT_EPILOGUE_BGRADA : CUBLASLT_EPILOGUE_BGRADB);
        product.run(&alpha, a.device, b.device, &zero, d.device, d.device);
        for (int i = 0; i < (is_gelu ? LD : N); i++)
            sums.twin[i] = times([](int, int) { return 1; }, (is_gelu ? a : b).matrix(), K)(0, i);
        sums.expect();
    }
}

static void lt_takes_a_factor_for_each_row_and_changes_layouts()
{
    Operand<float> a(1), b(2), c(3), alphas(4), betas(5);
    Product product(M, N, K, LD);
    product.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE_VECTOR);
    product.run(alphas.device, a.device, b.device, betas.device, c.device, c.device);
    for (int at = 0; at < M * N; at++) {
        int i = at % M, j = at / M;
        c.at(i, j) = times(op(TURNED, a.matrix()), b.matrix(), K, alphas.twin[i])(i, j) +
                     betas.twin[i] * c.at(i, j);
    }
    c.expect();

    cublasLtHandle_t lt;
    cublasLtMatrixTransformDesc_t transform;
    float two = 2, zero = 0;
    int32_t by_rows = CUBLASLT_ORDER_ROW;
    BLAS(cublasLtCreate(&lt));
    BLAS(cublasLtMatrixTransformDescCreate(&transform, CUDA_R_32F));
    BLAS(cublasLtMatrixLayoutSetAttribute(product.layouts[3], CUBLASLT_MATRIX_LAYOUT_ORDER,
                                          &by_rows, sizeof by_rows));
    BLAS(cublasLtMatrixTransform(lt, transform, &two, c.device, product.layouts[2], &zero, nullptr,
                                 nullptr, a.device, product.layouts[3], nullptr));
    BLAS(cublasLtMatrixTransformDescDestroy(transform));
    BLAS(cublasLtDestroy(lt));
    for (int at = 0; at < M * N; at++)
        a.at(at / M, at % M) = 2. * c.at(at % M, at / M);
    a.expect();
}

/* The sums are too large for a float to hold them. */
static void bytes_multiply_exactly()
{
    constexpr int order = 4, terms = 4096;
    Buffer<int8_t, order * terms> a;
    Buffer<int, order * terms> c;
    for (int i = 0; i < order * terms; i++)
        a[i] = i % 7 ? 127 - i % 5 : -128;
    a.upload();
    int one = 1, two = 2;
    Product(order, order, terms, terms, {CUDA_R_8I, CUDA_R_8I, CUDA_R_32I, CUDA_R_32I},
            CUBLAS_COMPUTE_32I, CUDA_R_32I)
        .run(&one, a.device, a.device, &one, c.device, c.device);
    BLAS(cublasGemmEx(handle, TURNED, AS_IS, order, order, terms, &one, a.device, CUDA_R_8I, terms,
                      a.device, CUDA_R_8I, terms, &two, c.device, CUDA_R_32I, terms,
                      CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT));
    c.download();
    for (int at = 0; at < order * order; at++) {
        int sum = 0;
        for (int k = 0; k < terms; k++)
            sum += a[at % order * terms + k] * a[at / order * terms + k];
        EXPECT_EQ(c[at % order + at / order * terms], 3 * sum);
    }
}

static void eight_bit_floats_are_scaled_and_saturate()
{
    constexpr int order = 16;
    Buffer<__nv_fp8_e4m3, order * order> a, d;
    Buffer<__nv_fp8_e5m2, order * order> b;
    Buffer<float, 16> scales;
    for (int i = 0; i < order * order; i++)
        a[i] = __nv_fp8_e4m3(i % 7 - 3.5f), b[i] = __nv_fp8_e5m2(float(i % 5 - 2));
    scales[0] = 4, scales[4] = 0.5, scales[8] = 64;
    a.upload(), b.upload(), scales.upload();
    float one = 1, zero = 0, largest = 0;
    Product product(order, order, order, order,
                    {CUDA_R_8F_E4M3, CUDA_R_8F_E5M2, CUDA_R_16F, CUDA_R_8F_E4M3});
    product.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scales.device);
    product.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scales.device + 4);
    product.set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, scales.device + 8);
    product.set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, scales.device + 12);
    product.run(&one, a.device, b.device, &zero, nullptr, d.device);
    d.download();
    for (int at = 0; at < order * order; at++) {
        float sum = 0;
        for (int k = 0; k < order; k++)
            sum += 2 * float(a[at % order * order + k]) * float(b[at / order * order + k]);
        largest = fmax(largest, fabs(sum));
        EXPECT(float(d[at]) == float(__nv_fp8_e4m3(64 * sum)));
    }
    EXPECT(scales.download()[12] == largest && 64 * largest > 448);
}

static void an_algorithm_can_be_chosen_by_hand()
{
    auto lt = cublasLtHandle_t(handle);
    int ids[2], count = 0, id = -1, out_of_place = 0;
    cublasLtMatmulAlgo_t algorithm;
    size_t size = 0;
#define FLOATS lt, CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F
    BLAS(cublasLtMatmulAlgoGetIds(FLOATS, 2, ids, &count));
    BLAS(cublasLtMatmulAlgoInit(FLOATS, ids[0], &algorithm));
#undef FLOATS
    BLAS(cublasLtMatmulAlgoConfigSetAttribute(&algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &count,
                                              4));
    BLAS(cublasLtMatmulAlgoConfigGetAttribute(&algorithm, CUBLASLT_ALGO_CONFIG_ID, &id, 4, &size));
    BLAS(cublasLtMatmulAlgoCapGetAttribute(
        &algorithm, CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT, &out_of_place, 4, &size));
    EXPECT(count > 0 && id == ids[0] && size == 4 && out_of_place == 1);
}

static void a_product_that_its_heuristic_does_not_cover_gets_its_own_status()
{
    Operand<float> a(1);
    float one = 1, *p = a.device;
    const auto invalid = CUBLAS_STATUS_INVALID_VALUE;
    Product product(M, N, K, LD);
    product.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    product.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, p);
    auto choice = product.choose();
    product.multiply(choice, nullptr, p, p, &one, p, p, invalid);
    product.multiply(choice, &one, p, p, &one, nullptr, nullptr, invalid);
    product.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, nullptr);
    product.multiply(choice, &one, p, p, &one, p, p, invalid);
    product.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, p);
    product.set(CUBLASLT_MATMUL_DESC_TRANSA, AS_IS);
    product.multiply(choice, &one, p, p, &one, p, p, invalid);
    a.expect();
}

/* Operands with a twin on the host, on which plain loops work out what a routine must give. */
#ifndef KERF_TESTS_LIBS_BLAS_REFERENCE_CUH
#define KERF_TESTS_LIBS_BLAS_REFERENCE_CUH

#include <cublasLt.h>
#include <cublas_v2.h>

#include <algorithm>
#include <complex>
#include <functional>
#include <tuple>
#include <vector>

#include "support/cuda_check.cuh"

#define BLAS(call) EXPECT_EQ(call, CUBLAS_STATUS_SUCCESS)

constexpr int M = 5, N = 3, K = 4, LD = 8, STRIDE = LD * LD, BATCH = 2;
constexpr auto AS_IS = CUBLAS_OP_N, TURNED = CUBLAS_OP_T, CONJUGATED = CUBLAS_OP_C;
constexpr auto LOWER = CUBLAS_FILL_MODE_LOWER, UPPER = CUBLAS_FILL_MODE_UPPER;
static cublasHandle_t handle;

using Number = std::complex<double>;
/* A matrix as the mathematics sees it, however it is stored. */
using Matrix = std::function<Number(int, int)>;

/* Parts are floats or doubles. The index is that of the type's letter in SDCZ. */
template <typename T> struct Kind {
    static constexpr bool is_complex = !std::is_floating_point_v<T>;
    using Part = std::conditional_t<sizeof(T) == 4 << is_complex, float, double>;
    static constexpr int index = 2 * is_complex + (sizeof(Part) == 8);
};

#define PICK(s, d, c, z)                                                                           \
    std::get<Kind<T>::index>(std::make_tuple(cublas##s, cublas##d, cublas##c, cublas##z))
#define PICK_ALIKE(name) PICK(S##name, D##name, C##name, Z##name)

/* In the second form, a test calls the _64 routines and keeps its scalars on the device. */
static bool second_form;
#define CALL_NAMED(s, d, c, z, ...)                                                                \
    BLAS(second_form ? PICK(s##_64, d##_64, c##_64, z##_64)(handle, __VA_ARGS__)                   \
                     : PICK(s, d, c, z)(handle, __VA_ARGS__))
#define CALL_EITHER(real, complex, ...)                                                            \
    CALL_NAMED(S##real, D##real, C##complex, Z##complex, __VA_ARGS__)
#define CALL(name, ...) CALL_EITHER(name, name, __VA_ARGS__)

/* Small integers, so that most results are exact. `expect` also sees a stray write. */
struct Numbers {
    std::vector<Number> twin;
    void *address;
    int parts, part_size;

    Numbers(int seed, int count, int parts_, int part_size_) : parts(parts_), part_size(part_size_)
    {
        for (int i = 0; i < count; i++)
            twin.emplace_back((i * 7 + i / 9 + seed) % 5 - 2, (parts - 1) * ((i + seed) % 3 - 1));
        CHECK(cudaMalloc(&address, count * parts * part_size));
        upload();
    }

    Numbers(const Numbers &) = delete;

    ~Numbers()
    {
        CHECK(cudaFree(address));
    }

    void upload()
    {
        std::vector<double> wide;
        for (Number value : twin)
            wide.insert(wide.end(), (double *)&value, (double *)&value + parts);
        std::vector<float> narrow(wide.begin(), wide.end());
        BLAS(cublasSetVector(wide.size(), part_size,
                             part_size == 4 ? (void *)narrow.data() : wide.data(), 1, address, 1));
    }

    std::vector<Number> download() const
    {
        std::vector<double> bytes(twin.size() * parts);
        std::vector<Number> found(twin.size());
        BLAS(cublasGetVector(bytes.size(), part_size, address, 1, bytes.data(), 1));
        for (size_t i = 0; i < bytes.size(); i++) {
            float narrow;
            memcpy(&narrow, (char *)bytes.data() + 4 * i, sizeof narrow);
            ((double *)&found[i / parts])[i % parts] = part_size == 4 ? narrow : bytes[i];
        }
        return found;
    }

    void expect(int line = __builtin_LINE(), const char *file = __builtin_FILE()) const
    {
        std::vector<Number> found = download();
        for (size_t i = 0; i < twin.size(); i++)
            if (!(abs(found[i] - twin[i]) <= (part_size == 4 ? 2e-4 : 1e-11) * (1 + abs(twin[i]))))
                FAIL("%s:%d: element %zu is %g%+gi, not %g%+gi (%d parts of %d bytes, form %d)",
                     file, line, i, found[i].real(), found[i].imag(), twin[i].real(),
                     twin[i].imag(), parts, part_size, second_form);
    }

    Number &at(int row, int column, int batch = 0)
    {
        return twin.at(batch * STRIDE + row + column * LD);
    }

    Number &along(int i, int count, int increment)
    {
        return twin.at(increment < 0 ? (count - 1 - i) * -increment : i * increment);
    }

    /* These two keep the values that the twin has now. */
    Matrix matrix(int batch = 0) const
    {
        return [now = twin, batch](int i, int j) { return now.at(batch * STRIDE + i + j * LD); };
    }

    Matrix column(int count, int increment) const
    {
        int first = increment < 0 ? (count - 1) * -increment : 0;
        return [now = twin, first, increment](int i, int) { return now.at(first + i * increment); };
    }
};

template <typename T> struct Operand : Numbers {
    T *device, **list;

    explicit Operand(int seed, int count = BATCH * STRIDE)
        : Numbers(seed, count, 1 + Kind<T>::is_complex, sizeof(typename Kind<T>::Part)),
          device((T *)address)
    {
        T *starts[BATCH] = {device, device + count / BATCH};
        CHECK(cudaMalloc(&list, sizeof starts));
        CHECK(cudaMemcpy(list, starts, sizeof starts, cudaMemcpyDefault));
    }

    ~Operand()
    {
        CHECK(cudaFree(list));
    }
};

/* Up to five numbers where the pointer mode wants them. A real type drops imaginary parts. */
template <typename T> struct Scalars : Operand<T> {
    T host[5];

    Scalars(std::initializer_list<Number> values) : Operand<T>(0, values.size())
    {
        std::transform(values.begin(), values.end(), this->twin.begin(),
                       [](Number value) { return Kind<T>::is_complex ? value : value.real(); });
        this->upload();
        CHECK(cudaMemcpy(host, this->device, values.size() * sizeof(T), cudaMemcpyDefault));
    }

    T *pointer()
    {
        return second_form ? this->device : host;
    }

    Number value(int at = 0)
    {
        if (!second_form)
            CHECK(cudaMemcpy(this->device, host, this->twin.size() * sizeof(T), cudaMemcpyDefault));
        return this->download()[at];
    }
};

inline Matrix op(cublasOperation_t how, Matrix a)
{
    return [=](int i, int j) { return !how ? a(i, j) : how == TURNED ? a(j, i) : conj(a(j, i)); };
}

inline Matrix times(Matrix a, Matrix b, int terms, Number factor = 1)
{
    return [=](int i, int j) {
        Number sum = 0;
        for (int k = 0; k < terms; k++)
            sum += a(i, k) * b(k, j);
        return factor * sum;
    };
}

inline bool is_in(cublasFillMode_t fill, int i, int j)
{
    return fill == LOWER ? i >= j : i <= j;
}

/* The whole of a matrix that has one triangle stored, and is its own transpose or adjoint. */
inline Matrix mirrored(Matrix a, cublasFillMode_t fill, cublasOperation_t how)
{
    return [=](int i, int j) {
        return i == j && how == CONJUGATED ? a(i, i).real()
               : is_in(fill, i, j)         ? a(i, j)
                                           : op(how, a)(i, j);
    };
}

inline Matrix triangle(Matrix a, cublasFillMode_t fill, bool has_ones = false)
{
    return [=](int i, int j) { return i == j && has_ones ? 1 : is_in(fill, i, j) ? a(i, j) : 0; };
}

inline void expect_near(Number found, Number wanted, int line = __builtin_LINE(),
                        const char *file = __builtin_FILE())
{
    if (!(abs(found - wanted) <= 2e-4 * (1 + abs(wanted))))
        FAIL("%s:%d: %g%+gi is not %g%+gi", file, line, found.real(), found.imag(), wanted.real(),
             wanted.imag());
}

#endif

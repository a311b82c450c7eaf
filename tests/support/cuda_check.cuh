/* Checks for self-checking CUDA programs. The first failure names its line and exits with 1. */
#ifndef KERF_TESTS_SUPPORT_CUDA_CHECK_CUH
#define KERF_TESTS_SUPPORT_CUDA_CHECK_CUH

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(format, ...)                                                                          \
    (fprintf(stderr, "%s:%d: " format "\n", __FILE__, __LINE__, __VA_ARGS__), exit(1))

#define EXPECT(condition) ((condition) ? (void)0 : FAIL("not true: %s", #condition))

/* For integers and enumerations. */
#define EXPECT_EQ(actual, expected)                                                                \
    do {                                                                                           \
        long long actual_ = (long long)(actual), expected_ = (long long)(expected);                \
        if (actual_ != expected_)                                                                  \
            FAIL("%s is %lld, not %lld", #actual, actual_, expected_);                             \
    } while (0)

/* The runtime call succeeds. */
#define CHECK(call)                                                                                \
    do {                                                                                           \
        cudaError_t error_ = (call);                                                               \
        if (error_ != cudaSuccess)                                                                 \
            FAIL("%s gave %s", #call, cudaGetErrorName(error_));                                   \
    } while (0)

/* The runtime call fails with `expected`, which becomes the last error. That is then cleared. */
#define CHECK_FAILS(call, expected)                                                                \
    do {                                                                                           \
        EXPECT_EQ(call, expected);                                                                 \
        EXPECT_EQ(cudaGetLastError(), expected);                                                   \
    } while (0)

/* The same, where CUDA does not say which error. */
#define CHECK_REFUSED(call)                                                                        \
    do {                                                                                           \
        EXPECT((call) != cudaSuccess);                                                             \
        EXPECT(cudaGetLastError() != cudaSuccess);                                                 \
    } while (0)

/* A call of the driver as the given version of CUDA had it. Programs need not link the driver. */
inline void *driver_entry(const char *name, int version)
{
    void *function = nullptr;
    CHECK(cudaGetDriverEntryPointByVersion(name, &function, version, cudaEnableDefault));
    if (!function)
        FAIL("the driver lacks %s", name);
    return function;
}

template <typename... Arguments> int driver_call(const char *name, int version, Arguments... given)
{
    return reinterpret_cast<int (*)(Arguments...)>(driver_entry(name, version))(given...);
}

/* A call as cuda.h declares it, and the same where it succeeds. */
#define TRY_DRIVER(name, ...)                                                                      \
    reinterpret_cast<decltype(&name)>(driver_entry(#name, CUDA_VERSION))(__VA_ARGS__)
#define CHECK_DRIVER(name, ...)                                                                    \
    EXPECT_EQ(reinterpret_cast<decltype(&name)>(driver_entry(#name, CUDA_VERSION))(__VA_ARGS__),   \
              CUDA_SUCCESS)

/* Runs one case, waits for the device, and says so. */
#define RUN(test)                                                                                  \
    do {                                                                                           \
        test();                                                                                    \
        CHECK(cudaGetLastError());                                                                 \
        CHECK(cudaDeviceSynchronize());                                                            \
        printf("ok %s\n", #test);                                                                  \
    } while (0)

/* N items of device memory and a copy on the host, both zero at first. */
template <typename T, size_t N> struct Buffer {
    static constexpr size_t bytes = N * sizeof(T);
    T *device = nullptr;
    T *host = static_cast<T *>(calloc(N, sizeof(T)));

    Buffer()
    {
        CHECK(cudaMalloc(&device, bytes));
        CHECK(cudaMemset(device, 0, bytes));
        /* Streams that do not wait for the default stream may use the memory next. */
        CHECK(cudaStreamSynchronize(0));
    }

    Buffer(const Buffer &) = delete;

    ~Buffer()
    {
        CHECK(cudaFree(device));
        free(host);
    }

    T &operator[](size_t index)
    {
        return host[index];
    }

    void upload()
    {
        CHECK(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
    }

    /* Returns the host's copy. */
    T *download()
    {
        CHECK(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
        return host;
    }
};

#endif

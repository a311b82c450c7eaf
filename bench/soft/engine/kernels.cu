/* Textbook kernels, in the subset of CUDA that is also OpenCL C under the macros of opencl.c. */
#ifdef __CUDACC__
#include "sizes.h"
#define KERNEL(name) extern "C" __global__ void name(const float *a, const float *b, float *out)
#endif

KERNEL(saxpy)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < COUNT)
        out[i] = 2.5f * a[i] + b[i];
}

KERNEL(stencil)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int i = y * SIDE + x;
    if (x > 0 && x < SIDE - 1 && y > 0 && y < SIDE - 1)
        out[i] = 0.2f * (a[i] + a[i - 1] + a[i + 1] + a[i - SIDE] + a[i + SIDE]);
}

KERNEL(product)
{
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y,
        column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < MATRIX; start += TILE) {
        left[y][x] = a[row * MATRIX + start + x];
        right[y][x] = b[(start + y) * MATRIX + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    out[row * MATRIX + column] = sum;
}

KERNEL(transpose)
{
    __shared__ float tile[TILE][TILE + 1];
    int x = threadIdx.x, y = threadIdx.y;
    tile[y][x] = a[(blockIdx.y * TILE + y) * SIDE + blockIdx.x * TILE + x];
    __syncthreads();
    out[(blockIdx.x * TILE + y) * SIDE + blockIdx.y * TILE + x] = tile[x][y];
}

KERNEL(reduction)
{
    __shared__ float sums[THREADS];
    int thread = threadIdx.x, first = blockIdx.x * THREADS * PER_THREAD + thread;
    float sum = 0;
    for (int i = 0; i < PER_THREAD; i++)
        sum += a[first + i * THREADS];
    sums[thread] = sum;
    for (int half_width = THREADS / 2; half_width > 0; half_width /= 2) {
        __syncthreads();
        if (thread < half_width)
            sums[thread] += sums[thread + half_width];
    }
    if (thread == 0)
        out[blockIdx.x] = sums[0];
}

KERNEL(histogram)
{
    __shared__ int bins[BINS];
    int thread = threadIdx.x, first = blockIdx.x * THREADS * PER_THREAD + thread;
    bins[thread] = 0;
    __syncthreads();
    for (int i = 0; i < PER_THREAD; i++)
        atomicAdd(&bins[(int)(a[first + i * THREADS] * BINS)], 1);
    __syncthreads();
    out[blockIdx.x * BINS + thread] = bins[thread];
}

KERNEL(mandelbrot)
{
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    float real = column * (3.f / PICTURE) - 2, imaginary = row * (3.f / PICTURE) - 1.5f, x = 0,
          y = 0;
    int steps = 0;
    for (; steps < ITERATIONS && x * x + y * y < 4; steps++) {
        float next = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next;
    }
    out[row * PICTURE + column] = steps;
}

KERNEL(gravity)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = a[i], y = a[BODIES + i], z = a[2 * BODIES + i], pull[3] = {0, 0, 0};
    for (int j = 0; j < BODIES; j++) {
        float dx = a[j] - x, dy = a[BODIES + j] - y, dz = a[2 * BODIES + j] - z;
        float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        float scale = b[j] * inverse * inverse * inverse;
        pull[0] += dx * scale;
        pull[1] += dy * scale;
        pull[2] += dz * scale;
    }
    out[i] = pull[0] * pull[0] + pull[1] * pull[1] + pull[2] * pull[2];
}

KERNEL(softplus)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = logf(1 + expf(8 * a[i] - 4)) * sqrtf(b[i]);
}

/* The baselines. They are built with -O3 -march=native -ffast-math, and shaped to vectorise. */
#include "native.h"

#include <math.h>
#include <string.h>

#define NATIVE(name)                                                                               \
    static void name(const float *restrict a, const float *restrict b, float *restrict out)
#define PER_BLOCK (THREADS * PER_THREAD)
#define STRIP 32

NATIVE(saxpy)
{
    for (int i = 0; i < COUNT; i++)
        out[i] = 2.5F * a[i] + b[i];
}

NATIVE(stencil)
{
    for (int y = 1; y < SIDE - 1; y++)
        for (int i = y * SIDE + 1; i < (y + 1) * SIDE - 1; i++)
            out[i] = 0.2F * (a[i] + a[i - 1] + a[i + 1] + a[i - SIDE] + a[i + SIDE]);
}

NATIVE(product)
{
    memset(out, 0, sizeof *out * MATRIX * MATRIX);
    for (int row = 0; row < MATRIX; row++)
        for (int k = 0; k < MATRIX; k++)
            for (int column = 0; column < MATRIX; column++)
                out[row * MATRIX + column] += a[row * MATRIX + k] * b[k * MATRIX + column];
}

/* Through a buffer, since the rows of a tile all fall into one set of the cache. */
static void transpose_tile(const float *restrict from, float *restrict to)
{
    float tile[TILE][TILE];
    for (int y = 0; y < TILE; y++)
        memcpy(tile[y], from + y * SIDE, sizeof tile[y]);
    for (int x = 0; x < TILE; x++)
        for (int y = 0; y < TILE; y++)
            to[x * SIDE + y] = tile[y][x];
}

NATIVE(transpose)
{
    for (int top = 0; top < SIDE; top += TILE)
        for (int left = 0; left < SIDE; left += TILE)
            transpose_tile(a + top * SIDE + left, out + left * SIDE + top);
}

NATIVE(reduction)
{
    for (int block = 0; block < COUNT / PER_BLOCK; block++) {
        float sum = 0;
        for (int i = 0; i < PER_BLOCK; i++)
            sum += a[block * PER_BLOCK + i];
        out[block] = sum;
    }
}

NATIVE(histogram)
{
    for (int block = 0; block < COUNT / PER_BLOCK; block++) {
        int bins[BINS] = {0};
        for (int i = 0; i < PER_BLOCK; i++)
            bins[(int)(a[block * PER_BLOCK + i] * BINS)]++;
        for (int i = 0; i < BINS; i++)
            out[block * BINS + i] = (float)bins[i];
    }
}

static void mandelbrot_strip(int row, int first, float *restrict out)
{
    float x[STRIP] = {0}, y[STRIP] = {0}, steps[STRIP] = {0};
    float imaginary = (float)row * (3.F / PICTURE) - 1.5F;
    for (int round = 0, alive = 1; round < ITERATIONS && alive; round++) {
        alive = 0;
#pragma omp simd reduction(| : alive)
        for (int i = 0; i < STRIP; i++) {
            int inside = x[i] * x[i] + y[i] * y[i] < 4;
            float next_x = x[i] * x[i] - y[i] * y[i] + ((float)(first + i) * (3.F / PICTURE) - 2);
            float next_y = 2 * x[i] * y[i] + imaginary;
            x[i] = inside ? next_x : 2;
            y[i] = inside ? next_y : 2;
            steps[i] += (float)inside;
            alive |= inside;
        }
    }
    memcpy(out, steps, sizeof steps);
}

NATIVE(mandelbrot)
{
    for (int i = 0; i < PICTURE * PICTURE; i += STRIP)
        mandelbrot_strip(i / PICTURE, i % PICTURE, out + i);
}

NATIVE(gravity)
{
    for (int i = 0; i < BODIES; i++) {
        float pull_x = 0, pull_y = 0, pull_z = 0;
        for (int j = 0; j < BODIES; j++) {
            float dx = a[j] - a[i], dy = a[BODIES + j] - a[BODIES + i];
            float dz = a[2 * BODIES + j] - a[2 * BODIES + i];
            float inverse = 1 / sqrtf(dx * dx + dy * dy + dz * dz + 0.01F);
            float scale = b[j] * inverse * inverse * inverse;
            pull_x += dx * scale;
            pull_y += dy * scale;
            pull_z += dz * scale;
        }
        out[i] = pull_x * pull_x + pull_y * pull_y + pull_z * pull_z;
    }
}

NATIVE(softplus)
{
    for (int i = 0; i < COUNT; i++)
        out[i] = logf(1 + expf(8 * a[i] - 4)) * sqrtf(b[i]);
}

const struct workload workloads[] = {
    {"saxpy", {COUNT / THREADS, 1}, {THREADS, 1}, saxpy},
    {"stencil", {SIDE / TILE, SIDE / TILE}, {TILE, TILE}, stencil},
    {"product", {MATRIX / TILE, MATRIX / TILE}, {TILE, TILE}, product},
    {"transpose", {SIDE / TILE, SIDE / TILE}, {TILE, TILE}, transpose},
    {"reduction", {COUNT / PER_BLOCK, 1}, {THREADS, 1}, reduction},
    {"histogram", {COUNT / PER_BLOCK, 1}, {THREADS, 1}, histogram},
    {"mandelbrot", {PICTURE / TILE, PICTURE / TILE}, {TILE, TILE}, mandelbrot},
    {"gravity", {BODIES / THREADS, 1}, {THREADS, 1}, gravity},
    {"softplus", {COUNT / THREADS, 1}, {THREADS, 1}, softplus},
};

const size_t workload_count = sizeof workloads / sizeof *workloads;

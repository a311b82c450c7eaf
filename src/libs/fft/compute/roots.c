#include "libs/fft/compute/roots.h"

#include <math.h>
#include <stdlib.h>

/* Whole quarter turns are taken out in integers, so the angle that is rounded is a small one. */
struct fft_number fft_root(int64_t power, int64_t order, int sign)
{
    int64_t quarters = (8 * power + order) / (2 * order);
    double angle = M_PI_2 * (double)(4 * power - quarters * order) / (double)order;
    double c = cos(angle), s = sin(angle);
    struct fft_number root =
        (struct fft_number[]){{c, s}, {-s, c}, {-c, -s}, {s, -c}}[quarters % 4];
    root.im *= sign;
    return root;
}

struct fft_roots *fft_roots_new(int64_t order, int sign)
{
    int shift = 4;
    while (order >> 2 * shift)
        shift++;
    int64_t fine = INT64_C(1) << shift, coarse = (order >> shift) + 1;
    struct fft_roots *roots = malloc(sizeof *roots + (fine + coarse) * sizeof *roots->fine);
    if (!roots)
        return NULL;
    roots->shift = shift;
    roots->coarse = roots->fine + fine;
    for (int64_t i = 0; i < fine; i++)
        roots->fine[i] = fft_root(i, order, sign);
    for (int64_t i = 0; i < coarse; i++)
        roots->coarse[i] = fft_root(i << shift, order, sign);
    return roots;
}

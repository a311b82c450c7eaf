/* The versions of cuFFT that came with CUDA 12.9 and 13.0. */
#include <libs/fft/calls.h>

#include "libs/fft/abi.h"

static const int *version(void)
{
    static const int versions[][3] = {{11, 4, 1}, {12, 0, 0}};
    return versions[library_major == 12];
}

int cufftGetVersion(int *number)
{
    if (number)
        *number = version()[0] * 1000 + version()[1] * 100 + version()[2];
    return FFT_SUCCESS;
}

int cufftGetProperty(int part, int *value)
{
    if (part < 0 || part > 2)
        return FFT_INVALID_TYPE;
    if (!value)
        return FFT_INVALID_VALUE;
    *value = version()[part];
    return FFT_SUCCESS;
}

/* The values of cuFFT's interface. */
#ifndef KERF_LIBS_FFT_ABI_H
#define KERF_LIBS_FFT_ABI_H

enum fft_status {
    FFT_SUCCESS = 0,
    FFT_INVALID_PLAN = 1,
    FFT_ALLOC_FAILED = 2,
    FFT_INVALID_TYPE = 3,
    FFT_INVALID_VALUE = 4,
    FFT_INTERNAL_ERROR = 5,
    FFT_EXEC_FAILED = 6,
    FFT_SETUP_FAILED = 7,
    FFT_INVALID_SIZE = 8,
    FFT_NO_WORKSPACE = 13,
    FFT_NOT_SUPPORTED = 16,
};

enum fft_type {
    FFT_C2C = 0x29,
    FFT_R2C = 0x2a,
    FFT_C2R = 0x2c,
    FFT_Z2Z = 0x69,
    FFT_D2Z = 0x6a,
    FFT_Z2D = 0x6c,
};

/* A direction is the sign of the exponent. */
enum {
    FFT_FORWARD = -1,
    FFT_INVERSE = 1,
};

enum {
    FFT_NO_PLAN = -1,
    FFT_RANK_MAX = 3,
};

#endif

/*
 * Runs the steps of one transform, each on all cores, and lends them parts of the work area. To
 * learn how large that must be, the same steps go through an engine that only measures.
 */
#ifndef KERF_LIBS_FFT_COMPUTE_ENGINE_H
#define KERF_LIBS_FFT_COMPUTE_ENGINE_H

#include "libs/fft/lanes/kit.h"

struct fft_engine {
    const struct fft_kit *kit;
    int type; /* of the parts that it computes with */
    bool is_measuring;
    bool lacks_memory; /* it sticks, and later steps do nothing */
    uintptr_t work;
    /* Of the work area. A step gives back what it has borrowed by putting `used` back. */
    uint64_t used, most_used;
};

/* For data whose parts have that type. */
struct fft_engine fft_engine_for(int type);

/* A dense array for lines of `length`, whose dimensions lie in the same order as `lines->from`. */
struct fft_array fft_borrow(struct fft_engine *engine, const struct fft_lines *lines,
                            int64_t length, bool is_complex);
/* Zeroes all that has been borrowed from `array` on. */
void fft_clear(struct fft_engine *engine, const struct fft_array *array);

/* These two give the job roots of that order, unless it is 0. */
void fft_run_short(struct fft_engine *engine, struct fft_job job, int64_t order);
/* Does the first `count` numbers of each line. */
void fft_run_pieces(struct fft_engine *engine, struct fft_job job, int64_t order, fft_piece *piece,
                    int64_t count);

#endif

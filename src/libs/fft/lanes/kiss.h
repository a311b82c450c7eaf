/* KISS FFT, with a line in each lane. One thread at a time may use a plan. */
#ifndef KERF_LIBS_FFT_LANES_KISS_H
#define KERF_LIBS_FFT_LANES_KISS_H

#include "libs/fft/lanes/vector.h"

#define kiss_new OF_KIT(kiss_new)
#define kiss_run OF_KIT(kiss_run)
#define kiss_free OF_KIT(kiss_free)

/* A prime factor p of the length costs p steps for each number. NULL for lack of memory. */
void *kiss_new(int64_t length, int sign);
/* The arrays do not overlap. */
void kiss_run(const void *plan, const struct lanes *from, struct lanes *to);
void kiss_free(void *plan);

#endif

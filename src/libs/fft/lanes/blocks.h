/* A kit's `transform`. */
#ifndef KERF_LIBS_FFT_LANES_BLOCKS_H
#define KERF_LIBS_FFT_LANES_BLOCKS_H

#include "libs/fft/lanes/kit.h"
#include "libs/fft/lanes/vector.h"

#define blocks_transform OF_KIT(blocks_transform)

bool blocks_transform(const struct fft_job *job, int64_t first, int64_t end);

#endif

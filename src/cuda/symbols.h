/*
 * cuda.h with every version of every call declared under the symbol that the driver exports, and
 * with no macro that renames one. It must come before any other use of cuda.h, which a target
 * arranges with kerf_names_symbols.
 */
#ifndef KERF_CUDA_SYMBOLS_H
#define KERF_CUDA_SYMBOLS_H

#ifdef CUDA_VERSION
#error "cuda.h was included before cuda/symbols.h"
#endif

#define __CUDA_API_VERSION_INTERNAL
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#endif

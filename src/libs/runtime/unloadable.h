/* Telling the user what to do about code that the device cannot load. Any thread may call. */
#ifndef KERF_LIBS_RUNTIME_UNLOADABLE_H
#define KERF_LIBS_RUNTIME_UNLOADABLE_H

#include "libs/runtime/error.h"

/*
 * Returns `error`. Where that is for want of PTX in the image that nvcc registered, it names the
 * file and the remedy, which a driver cannot do: behind a server it has never seen the file.
 */
cudaError_t unloadable_explain(const void *registered, cudaError_t error);

#endif

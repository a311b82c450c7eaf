/* The names and texts of the runtime's errors, for the host and for kernels. Any thread. */
#ifndef KERF_CUDA_RUNTIME_ERRORS_H
#define KERF_CUDA_RUNTIME_ERRORS_H

#include <driver_types.h>

/* Never NULL. */
const char *runtime_error_name(cudaError_t error);
const char *runtime_error_text(cudaError_t error);

#endif

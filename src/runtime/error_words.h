/* The names and texts of the runtime's errors, for the host and for kernels. Any thread. */
#ifndef KERF_RUNTIME_ERROR_WORDS_H
#define KERF_RUNTIME_ERROR_WORDS_H

#include <driver_types.h>

/* Never NULL. */
const char *error_name(cudaError_t error);
const char *error_text(cudaError_t error);

#endif

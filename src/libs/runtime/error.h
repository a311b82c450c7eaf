/* Each thread's last error. Sticky errors stay in the driver's context. */
#ifndef KERF_LIBS_RUNTIME_ERROR_H
#define KERF_LIBS_RUNTIME_ERROR_H

#include "cuda/runtime_errors.h"
#include "libs/runtime/abi.h"

/* Makes `error` the last error, unless it only says "not ready", and returns it. */
cudaError_t error_record(cudaError_t error);
cudaError_t error_peek(void);
/* Also clears it. */
cudaError_t error_take(void);

#endif

/*
 * The flags with which nvcc builds programs for a driver of ours. `kerf run` puts them in front of
 * the user's own, and the audit library takes back those that a command line contradicts.
 */
#ifndef KERF_LIBS_SELECT_NVCC_DEFAULTS_H
#define KERF_LIBS_SELECT_NVCC_DEFAULTS_H

#define NVCC_VARIABLE "NVCC_PREPEND_FLAGS"

/* CMake learns its default from what nvcc links. */
#define NVCC_SHARED_RUNTIME "--cudart=shared"
/* Machine code then keeps its PTX, whatever chips were asked for. Adding a -gencode would break
 * every build that takes one architecture only, such as -ptx and -cubin. */
#define NVCC_KEEP_PTX "--ptxas-options=--generate-line-info"
/* Nobody types this, so it can be told from the user's flags. */
#define NVCC_DEFAULTS NVCC_SHARED_RUNTIME " " NVCC_KEEP_PTX

#endif

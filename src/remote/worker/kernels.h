/* What the driver says of kernels. It is asked, since an image may hold no PTX to read. */
#ifndef KERF_REMOTE_WORKER_KERNELS_H
#define KERF_REMOTE_WORKER_KERNELS_H

#include "remote/calls/kernel.h"
#include "remote/worker/job.h"

/* Lists the kernels of a module, or else of a library, for the answer. Empty if the driver cannot.
 */
struct blob kernels_list(struct job *job, CUmodule module, CUlibrary library, size_t image_size);

/*
 * Whether a node's code is from an image that the client has loaded. A library's is not, and the
 * client may get neither it nor its arguments, which the library trusts.
 */
bool kernels_is_clients(CUfunction function, CUkernel kernel);

#endif

/* What the driver says of kernels. It is asked, since an image may hold no PTX to read. */
#ifndef KERF_REMOTE_WORKER_KERNELS_H
#define KERF_REMOTE_WORKER_KERNELS_H

#include "remote/calls/kernel.h"
#include "remote/worker/job.h"

/* Lists the kernels of a module, or else of a library, for the answer. Empty if the driver cannot.
 */
struct blob kernels_list(struct job *job, CUmodule module, CUlibrary library, size_t image_size);

/* The parameters of a function or kernel that decoding gave. The object keeps them. */
CUresult kernels_layout(CUfunction function, const struct kernel **kernel);

/*
 * Makes the `kernelParams` for packed arguments, in `room` if that has enough pointers. NULL, with
 * the job's codec failed, where they do not fit the function.
 */
void **kernels_point_at(struct job *job, CUfunction function, struct blob arguments, void **room,
                        size_t room_count);

/*
 * Runs a request of type 4 if it is the common launch: queued, plain, and of a function that was
 * launched before, in the context that this thread is in. False, having done nothing, otherwise.
 */
bool kernels_launch_quickly(const struct service_request *request);

#endif

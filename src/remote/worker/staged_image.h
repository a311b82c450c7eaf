/*
 * The image that the next load or link takes: the pieces that came ahead of it, or one that the
 * server has kept. Under the worker's lock.
 */
#ifndef KERF_REMOTE_WORKER_STAGED_IMAGE_H
#define KERF_REMOTE_WORKER_STAGED_IMAGE_H

#include "cuda/image/image.h"
#include "remote/worker/job.h"

/* Adds the last piece. The image, with zeros behind it, is there until staged_image_drop. */
CUresult staged_image_finish(struct blob piece, struct image *image);
void staged_image_drop(void);

#endif

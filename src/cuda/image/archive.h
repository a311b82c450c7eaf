/* Walks static libraries (ar files) and their objects. The rules of image.h hold. */
#ifndef KERF_CUDA_IMAGE_ARCHIVE_H
#define KERF_CUDA_IMAGE_ARCHIVE_H

#include "cuda/image/image.h"

/* The next member, its index and name table included. `*offset` starts at 0. 1, 0 or -EINVAL. */
int archive_next_member(struct image archive, size_t *offset, struct image *member,
                        struct image_error *error);

/* Gets one fatbin. A result other than 0 ends the walk, and is passed on. */
typedef int fatbin_visitor(void *user, struct image fatbin, struct image_error *error);

/* These walk the device code of a host object file, and of all those in a library. */
int object_each_fatbin(struct image object, fatbin_visitor *visit, void *user,
                       struct image_error *error);
int archive_each_fatbin(struct image archive, fatbin_visitor *visit, void *user,
                        struct image_error *error);

#endif

/* Texture and surface objects. Any thread that has a context. */
#ifndef KERF_LIBS_RUNTIME_TEXTURE_H
#define KERF_LIBS_RUNTIME_TEXTURE_H

#include "libs/runtime/driver.h"

/* `view` may be NULL. */
cudaError_t texture_create(cudaTextureObject_t *texture, const struct cudaResourceDesc *resource,
                           const struct cudaTextureDesc *sampling,
                           const struct cudaResourceViewDesc *view);
cudaError_t texture_get_resource(struct cudaResourceDesc *resource, cudaTextureObject_t texture);
cudaError_t texture_get_sampling(struct cudaTextureDesc *sampling, cudaTextureObject_t texture);
cudaError_t texture_get_view(struct cudaResourceViewDesc *view, cudaTextureObject_t texture);
cudaError_t texture_linear_limit(size_t *width, const struct cudaChannelFormatDesc *channel,
                                 int device);

cudaError_t surface_create(cudaSurfaceObject_t *surface, const struct cudaResourceDesc *resource);
cudaError_t surface_get_resource(struct cudaResourceDesc *resource, cudaSurfaceObject_t surface);

#endif

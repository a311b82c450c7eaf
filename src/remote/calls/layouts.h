/*
 * The structures whose layout on the wire the generator cannot work out, since they hold unions,
 * pointers or device addresses. It finds codec_TYPE here. docs/protocol-calls.md describes each.
 */
#ifndef KERF_REMOTE_CALLS_LAYOUTS_H
#define KERF_REMOTE_CALLS_LAYOUTS_H

#include "remote/calls/requests.h"

struct codec;
struct kernel;

void codec_place(struct codec *codec, struct place *place, struct extent extent);
void codec_pointer_value(struct codec *codec, struct pointer_value *value);
void codec_CUmemLocation(struct codec *codec, CUmemLocation *location);
void codec_CUlaunchAttribute(struct codec *codec, CUlaunchAttribute *attribute);
void codec_CUlaunchAttributeValue(struct codec *codec, CUlaunchAttributeValue *value,
                                  CUlaunchAttributeID id);
void codec_CUDA_RESOURCE_DESC(struct codec *codec, CUDA_RESOURCE_DESC *resource);
void codec_CUDA_MEMSET_NODE_PARAMS(struct codec *codec, CUDA_MEMSET_NODE_PARAMS *params);
void codec_CUstreamBatchMemOpParams(struct codec *codec, CUstreamBatchMemOpParams *operation);

/* Each end defines these for itself. */
void codec_arguments(struct codec *codec, struct arguments *arguments, CUfunction function);
void codec_CUdevResource(struct codec *codec, CUdevResource *resource);
void codec_CUDA_MEMCPY3D(struct codec *codec, CUDA_MEMCPY3D *copy);
void codec_CUDA_KERNEL_NODE_PARAMS(struct codec *codec, CUDA_KERNEL_NODE_PARAMS *params);
void codec_CUDA_HOST_NODE_PARAMS(struct codec *codec, CUDA_HOST_NODE_PARAMS *params);
void codec_CUDA_MEM_ALLOC_NODE_PARAMS(struct codec *codec, CUDA_MEM_ALLOC_NODE_PARAMS *params);
void codec_CUDA_BATCH_MEM_OP_NODE_PARAMS(struct codec *codec,
                                         CUDA_BATCH_MEM_OP_NODE_PARAMS *params);

/* What those have in common. Lists that are read come from codec_alloc. */
void layout_copy(struct codec *codec, struct place *target, struct place *source,
                 struct extent *extent);
void layout_resource(struct codec *codec, CUdevResource *resource, void *handle);
void layout_kernel_node(struct codec *codec, CUDA_KERNEL_NODE_PARAMS *params);
/* Packs the arguments if it writes. Returns where they lie in the message, or NULL on failure. */
uint8_t *layout_arguments(struct codec *codec, const struct kernel *kernel,
                          const struct arguments *arguments);
void layout_allocation_node(struct codec *codec, CUDA_MEM_ALLOC_NODE_PARAMS *params);
void layout_batch_node(struct codec *codec, CUDA_BATCH_MEM_OP_NODE_PARAMS *params);

size_t layout_pool_attribute_size(CUmemPool_attribute attribute);
/* 0 for one that does not travel. */
size_t layout_pointer_attribute_size(CUpointer_attribute attribute);

/* The CUmemAccess_flags that a list of changes leaves the host with, or -1 where it names none. */
int layout_host_access(const CUmemAccessDesc *changes, size_t count);

#endif

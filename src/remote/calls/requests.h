/*
 * The requests that are no entry point of the driver, and the notices.
 *
 * Nothing defines these functions. With api/remote.txt they are the generator's input, which makes
 * a send_remote_NAME for the client and expects a work_remote_NAME of the worker.
 */
#ifndef KERF_REMOTE_CALLS_REQUESTS_H
#define KERF_REMOTE_CALLS_REQUESTS_H

#include <stdint.h>

#include "cuda/symbols.h"

#include "cuda/place.h"

/* Raised when a layout changes. New requests need no new version. */
#define CALLS_VERSION 1

/* What a request names in place of a context handle. */
#define CONTEXT_DEFAULT UINT64_C(0)
#define CONTEXT_NONE UINT64_MAX

/* A client chooses handles from the first of these, and a worker from the second. */
#define HANDLE_FIRST_CHOSEN UINT64_C(4096)
#define HANDLE_FIRST_FOUND (UINT64_C(1) << 62)

/* How many handles a worker lets its client hold. */
#define WORKER_HANDLES_MAX (1 << 20)

/* The most bytes of a transfer that the worker holds at a time. */
#define TRANSFER_PIECE (UINT64_C(1) << 20)
/* What a pool grows by at least. A mirrored block is a multiple of it. */
#define BLOCK_UNIT (UINT64_C(2) << 20)
#define PIECE_ALIGNMENT 512
/* The largest image, and the pieces in which a long one travels. */
#define LOAD_IMAGE_MAX (UINT64_C(1) << 30)
#define LOAD_PIECE (UINT64_C(4) << 20)
/* An image is named by its SHA-256. A server keeps none that is smaller than a few packets. */
#define IMAGE_HASH_SIZE 32
#define IMAGE_KEPT_LEAST 4096

enum notice_kind {
    /* Both ways. Mirror u64, offset u64, then the old bytes XOR the new. */
    NOTICE_MIRROR = 1,
    /* To the client. File descriptor u32, text. */
    NOTICE_OUTPUT = 2,
    /* To the client. Transfer u64, CUDA error u32, the next piece. */
    NOTICE_PUSH = 3,
    /* To the client. Ticket u64, transfer u64, CUDA error u32. Asks for the next piece. */
    NOTICE_PULL = 4,
    /* To the client. Ticket u64, callback u64, CUDA error u32. */
    NOTICE_CALLBACK = 5,
    /* To the worker. Ticket u64, then the piece for a pull. */
    NOTICE_RESUME = 6,
    /* To the client. An enum shortage as u32. */
    NOTICE_SHORTAGE = 7,
    /* Both ways, after open_mirrors. Any number of a change_header and its bytes. */
    NOTICE_CHANGES = 8,
    /* Likewise. Any number of word_change, to be stored in that order and in quick succession. */
    NOTICE_WORDS = 9,
    /* To the client. u32: whether device work runs that may be polling a mirror. */
    NOTICE_BUSY = 10,
    /* To the client. u32: whether a stream takes none of the bytes that were sent ahead for it. */
    NOTICE_STUCK = 11,
};

/* Where the worker puts a client's host memory. */
enum mirror_form {
    /* In pages of its own in the window. */
    MIRROR_IN_WINDOW,
    /* At the client's own address. */
    MIRROR_IN_PLACE,
    /* In the window, and not pinned. A copy may go on from one such mirror into the next. */
    MIRROR_PAGEABLE,
    /* In the window, as the very pages that the client has in the file of the rings. */
    MIRROR_SHARED,
};

/* What a wait returns once both ends have changed the same bytes of a mirror, with no order. */
#define CONFLICT_ERROR CUDA_ERROR_ILLEGAL_STATE

/* Where the window starts in the file of the rings. */
#define SHARED_WINDOW_OFFSET (UINT64_C(4) << 20)

/* How a tenant stands to its limit on the server's own memory. */
enum shortage {
    SHORTAGE_NONE,
    /* A request that makes an object may fail. */
    SHORTAGE_NEAR,
    /* Others may too. */
    SHORTAGE_PAST,
};

enum launch_form {
    LAUNCH_PLAIN,
    LAUNCH_COOPERATIVE,
    LAUNCH_EXTENDED,
};

/* A mirror of client memory, as a handle. */
typedef struct mirror_handle *Mirror;

/* Bytes with a length. In a result, the client frees them. */
struct blob {
    const void *bytes;
    size_t size;
};

struct sink {
    void *bytes;
    size_t size;
};

struct geometry {
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared;
};

/* A kernel's arguments in either of CUDA's two ways. They travel packed, as a blob does. */
struct arguments {
    void **parameters;
    void **extra;
};

struct launch_plan;

/* A part of the client's address space. */
struct region {
    uint64_t start;
    uint64_t size;
};

struct jit_option {
    uint32_t option;
    uint32_t value;
};

/* One attribute of a pointer. A context or a pool is a handle, and a device an ordinal. */
struct pointer_value {
    uint32_t attribute;
    uint64_t value;
};

#define TENSOR_RANK_MAX 5

enum tensor_form {
    TENSOR_TILED,
    TENSOR_IM2COL,
    TENSOR_IM2COL_WIDE,
};

/* The arguments of any call that encodes a tensor map. What its form lacks is zero. */
struct tensor_shape {
    uint32_t form;
    uint32_t type;
    uint32_t rank;
    uint64_t sizes[5];
    uint64_t strides[4];
    uint32_t box[5];
    uint32_t element_strides[5];
    int32_t lower_corner[3];
    int32_t upper_corner[3];
    uint32_t channels;
    uint32_t pixels;
    uint32_t interleave;
    uint32_t wide_mode;
    uint32_t swizzle;
    uint32_t promotion;
    uint32_t fill;
};

/* A CUtensorMap, with no need for its alignment. */
struct tensor_map {
    uint64_t words[16];
};

/* Names what a worker offers to the other clients of its tenant. */
struct voucher {
    int32_t worker;
    uint64_t secret[2];
};

/* What a client must know to divide a pool's memory by itself. */
struct pool_facts {
    uint32_t is_divided;
    /* The host can touch that memory. */
    uint32_t is_mirrored;
    uint64_t threshold;
    /* How many bytes it may hold that the program does not. */
    uint64_t spare;
};

/* What NVML shows of a device. */
struct device_figures {
    char name[96];
    CUuuid uuid;
    uint32_t pci_domain;
    uint32_t pci_bus;
    uint32_t pci_device;
    uint32_t architecture;
    uint64_t memory_total;
    uint64_t memory_used;
    uint32_t busy_percent;
};

CUresult remote_launch(struct launch_plan *plan, CUfunction function, CUstream stream,
                       const struct geometry *geometry, uint32_t form, uint32_t attribute_count,
                       const CUlaunchAttribute *attributes, struct arguments arguments);

CUresult remote_want_chip(uint32_t architecture, uint32_t is_set);
CUresult remote_open(uint32_t version, struct region arena, struct region window,
                     uint64_t first_handle, int *device_count);
CUresult remote_device_attributes(CUdevice device, uint32_t count, int *values, CUresult *results);
CUresult remote_create_context(CUcontext *context, uint32_t flags, CUdevice device);

CUresult remote_load_module(CUmodule *module, uint32_t option_count,
                            const struct jit_option *options, struct blob image,
                            struct blob *kernels, struct blob *log);
CUresult remote_load_library(CUlibrary *library, uint32_t option_count,
                             const struct jit_option *options, struct blob image,
                             struct blob *kernels, struct blob *log);
CUresult remote_stage_image(uint64_t offset, struct blob piece);
CUresult remote_stage_kept_image(uint64_t size, struct blob hash);
CUresult remote_describe(CUfunction function, struct blob *kernel);
CUresult remote_function_attributes(CUfunction function, uint32_t count, int *values,
                                    CUresult *results);
CUresult remote_find_global(CUmodule module, CUlibrary library, uint32_t managed_only,
                            const char *name, CUdeviceptr *address, size_t *size,
                            uint32_t *managed);
CUresult remote_create_link(CUlinkState *link, uint32_t option_count,
                            const struct jit_option *options);
CUresult remote_add_to_link(CUlinkState link, CUjitInputType type, const char *name,
                            struct blob image, struct blob *log);
CUresult remote_add_to_link_with(CUlinkState link, CUjitInputType type, const char *name,
                                 uint32_t option_count, const struct jit_option *options,
                                 struct blob image, struct blob *log);
CUresult remote_complete_link(CUlinkState link, size_t *size, struct blob *log);
CUresult remote_read_link(CUlinkState link, uint64_t offset, struct blob *piece);

CUresult remote_write(int sure, CUstream stream, struct extent extent, struct place target,
                      struct blob bytes);
CUresult remote_write_async(int sure, CUstream stream, struct extent extent, struct place target,
                            struct blob bytes);
CUresult remote_read(CUstream stream, struct extent extent, struct place source, struct sink sink);
CUresult remote_pass(CUstream stream, uint32_t to_device, uint64_t number, uint64_t size,
                     CUdeviceptr address);
CUresult remote_copy(int sure, CUstream stream, struct extent extent, struct place target,
                     struct place source);
CUresult remote_copy_between(CUstream stream, struct extent extent, struct place target,
                             CUcontext target_context, struct place source,
                             CUcontext source_context);
CUresult remote_push(int sure, CUstream stream, uint64_t transfer, struct extent extent,
                     struct place source);
CUresult remote_pull(int sure, CUstream stream, uint64_t transfer, struct extent extent,
                     struct place target);

CUresult remote_open_mirrors(uint32_t *tracks_writes, uint64_t *spare_size);
CUresult remote_mirror_as(Mirror *mirror, uint32_t form, uint64_t place, uint64_t size,
                          CUdeviceptr *address);
CUresult remote_outwait(void);
CUresult remote_mirror_host(Mirror *mirror, uint64_t offset, uint64_t size, CUdeviceptr *address);
CUresult remote_mirror_managed(Mirror *mirror, CUdeviceptr address);
CUresult remote_drop_mirror(Mirror mirror);
CUresult remote_pointer_attributes(CUdeviceptr address, uint32_t strict, uint32_t count,
                                   const CUpointer_attribute *attributes,
                                   struct pointer_value *values);
CUresult remote_retain_allocation(CUmemGenericAllocationHandle *allocation, CUdeviceptr address);

CUresult remote_describe_pool(CUmemoryPool pool, struct pool_facts *facts);
CUresult remote_lease_block(CUmemoryPool pool, CUstream stream, uint64_t least, uint64_t most,
                            uint32_t has_idle, CUdeviceptr *address, uint64_t *size,
                            uint64_t *reserved);
CUresult remote_lease_mirrored_block(CUmemoryPool pool, CUstream stream, uint64_t least,
                                     CUdeviceptr *address, uint64_t *size, uint64_t *reserved);
CUresult remote_mark_free(CUstream stream, CUdeviceptr address);
CUresult remote_claim_block(CUstream stream, CUdeviceptr address, uint32_t may_wait);
CUresult remote_return_block(CUdeviceptr address);
CUresult remote_return_mirrored_block(CUdeviceptr address);
CUresult remote_mirror_mapping(Mirror *mirror, CUdeviceptr address, uint64_t size);

CUresult remote_add_callback(CUstream stream, uint64_t callback, uint32_t captured);
CUresult remote_capture_info(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                             CUgraph *graph, size_t *dependency_count);
CUresult remote_capture_dependencies(CUstream stream, CUgraph graph, size_t count,
                                     CUgraphNode *nodes, CUgraphEdgeData *edges);
CUresult remote_add_allocation_node(CUgraphNode *node, CUgraph graph,
                                    const CUgraphNode *dependencies, size_t dependency_count,
                                    const CUDA_MEM_ALLOC_NODE_PARAMS *params, CUdeviceptr *address);
CUresult remote_add_conditional_node(CUgraphNode *node, CUgraph graph,
                                     const CUgraphNode *dependencies, size_t dependency_count,
                                     CUgraphConditionalHandle condition, uint32_t type,
                                     CUcontext context, uint32_t body_count, CUgraph *bodies);
CUresult remote_print_graph(CUgraph graph, uint32_t flags, struct blob *text);
CUresult remote_create_user_object(CUuserObject *object, uint64_t callback, uint32_t references,
                                   uint32_t flags);
CUresult remote_best_block_size(CUfunction function, size_t shared, int limit, uint32_t flags,
                                int *grid, int *block);
CUresult remote_device_figures(uint32_t ordinal, int *device_count, struct device_figures *figures);

CUresult remote_offer_memory(CUdeviceptr address, struct voucher *voucher);
CUresult remote_open_memory(const struct voucher *voucher, uint32_t flags, CUdeviceptr *address,
                            size_t *size);
CUresult remote_offer_event(CUevent event, struct voucher *voucher);
CUresult remote_open_event(CUevent *event, const struct voucher *voucher);
CUresult remote_offer_allocation(CUmemGenericAllocationHandle allocation, struct voucher *voucher);
CUresult remote_open_allocation(const struct voucher *voucher,
                                CUmemGenericAllocationHandle *allocation);
CUresult remote_offer_pool(CUmemoryPool pool, struct voucher *voucher);
CUresult remote_open_pool(CUmemoryPool *pool, const struct voucher *voucher);
CUresult remote_offer_pool_memory(CUdeviceptr address, struct voucher *voucher);
CUresult remote_open_pool_memory(CUmemoryPool pool, const struct voucher *voucher,
                                 CUdeviceptr *address, size_t *size);

CUresult remote_cluster_occupancy(CUfunction function, CUstream stream,
                                  const struct geometry *geometry, uint32_t wants_size,
                                  uint32_t attribute_count, const CUlaunchAttribute *attributes,
                                  int *answer);
CUresult remote_encode_tensor_map(const struct tensor_shape *shape, uint32_t has_address,
                                  CUdeviceptr address, struct tensor_map *map);
CUresult remote_move_tensor_map(struct tensor_map *map, uint32_t has_address, CUdeviceptr address);

/* Its parameters are those of a row in a library's table: libs/table/row.h. */
CUresult remote_library_call(void);

#endif

/*
 * The hot code. The files of this folder are compiled once for each instruction set, with VARIANT
 * as its name, and each variant gives one kit. All kits compute the same bits.
 */
#ifndef KERF_SOFT_ENGINE_LANES_KIT_H
#define KERF_SOFT_ENGINE_LANES_KIT_H

#include "soft/engine/lanes/table.h"
#include "soft/engine/program.h"

typedef uint32_t u32;
typedef int32_t s32;
typedef uint64_t u64;
typedef int64_t s64;
typedef float f32;
typedef double f64;

enum lane_op {
    LANE_NONE,
#define X(name, ...) LANE_##name,
    LANE_OPS(X)
#undef X
    LANE_COUNT
};

/* Accesses of 1, 2, 4, 8 and 16 bytes a lane go by that logarithm. Then come two for scalars. */
enum {
    KIT_WORD = 5,
    KIT_WIDE_WORD,
    KIT_SIZES
};

struct fetch;
struct exec_texture_level;
struct texels;

/* Fetches from one level for `lanes`. False where a texel is not in device memory. */
typedef bool texel_sampler(struct fetch *fetch, const struct exec_texture_level *level,
                           uint32_t lanes, struct texels *out);

struct memory_kit {
    /* By whether it is shared memory, then by size. */
    op_handler *load[2][KIT_SIZES], *store[2][KIT_SIZES];
    /*
     * Scalars in global memory, by whether they are stored, then by whether they have 8 bytes. Two
     * more inputs give an index, signed if `variant` is set, and an array that all lanes share.
     */
    op_handler *indexed[2][2];
    op_handler *load_local, *store_local;
    op_handler *load_param; /* a kernel's parameters, at an address in a register */
    /* Shows the next operation, one of the above and marked as unobserved, to the observer. */
    op_handler *observe_next;
    op_handler *count_shared; /* op_atomic, for adding 32 bits in shared memory without a result */
};

struct lane_kit {
    op_handler *ops[LANE_COUNT];
    const struct memory_kit *memory;
    /* Calls `with.inner` under the rounding mode of fenv.h that is in the mode. */
    op_handler *rounded;
    /* Runs the active lanes from `op` until a handler returns NULL. No other lanes use the frame.
     */
    void (*run_all)(const struct op *op, char *regs, struct warp *warp);
    /* Spares the other lanes' registers, and also ends at or past `stop`: there it returns the op.
     */
    const struct op *(*run_some)(const struct op *op, char *regs, struct warp *warp,
                                 const struct op *stop);
    void (*merge)(void *to, const void *from, enum width width, uint32_t lanes);
    exchange_function *shuffle;
    texel_sampler *sample;
    /* The registers of a, b and c -> those of d. `with.data` is a matrix_product. */
    op_handler *matrix_product;
};

/* The best kit for this processor, or the one that KERF_SOFT_VECTORS names. Any thread. */
const struct lane_kit *lane_kit(void);

#define VARIANT_JOIN(name, variant) name##_##variant
#define VARIANT_EXPAND(name, variant) VARIANT_JOIN(name, variant)
#define VARIANT_NAME(name) VARIANT_EXPAND(name, VARIANT)

#endif

/*
 * Loads and stores in the common cases. Consecutive and uniform addresses are checked once for the
 * warp, or for each half of it, since blocks are often 16 threads wide. Whatever does not pass here
 * goes to the general handlers, which also report the faults.
 */
#include "soft/engine/lanes/vector.h"
#include "soft/engine/run/access.h"
#include "soft/engine/run/doubts.h"

#define HALF (LANES / 2)
#define HALF_MASK UINT32_C(0xffff)
#define CACHE_LINE 64
#define PREFETCH_WARPS 8

/* All but the pointers and the offset are constants once this is inlined. */
struct route {
    const struct warp *warp;
    const void *addresses; /* 32 bits wide for shared memory, else 64 */
    u64 offset;
    char *data; /* `size` bytes for each lane */
    size_t size;
    bool shared, store;
    /* The addresses are 32-bit counts of elements. XOR with `sign`, less `sign`, extends one. */
    bool indexed;
    u64 sign;
};

LANE_INLINE u64 base_of(struct route route, int lane)
{
    if (route.indexed)
        return ((((const u32 *)route.addresses)[lane] ^ route.sign) - route.sign) * route.size;
    return route.shared ? ((const u32 *)route.addresses)[lane]
                        : ((const u64 *)route.addresses)[lane];
}

/* Finds `count` consecutive elements from the address of `lane`. */
LANE_INLINE bool locate(struct route route, int lane, size_t count, char **memory)
{
    u64 address = base_of(route, lane) + route.offset, bytes = count * route.size;
    if (address % route.size)
        return false;
    if (route.shared) {
        *memory = route.warp->shared + (u32)address;
        return (u32)address + bytes <= route.warp->shared_bytes;
    }
    const struct exec_space *space = route.warp->space;
    unsigned permission = route.store ? EXEC_WRITE : EXEC_READ;
    *memory = (char *)address;
    return space_allows(space, address, permission) &&
           (count == 1 || address % EXEC_PAGE_SIZE + bytes <= EXEC_PAGE_SIZE ||
            space_allows(space, address + bytes - 1, permission));
}

LANE_INLINE bool steps(struct route route, int first, int count, size_t step)
{
    if (route.indexed)
        return steps_u32((const u32 *)route.addresses + first, count, step / route.size);
    return route.shared ? steps_u32((const u32 *)route.addresses + first, count, step)
                        : steps_u64((const u64 *)route.addresses + first, count, step);
}

/* In pieces no smaller than a lane's element, which other threads must never see torn. */
LANE_INLINE void move(struct route route, char *memory, int lane, size_t count)
{
    size_t bytes = count * route.size, piece = bytes < VECTOR_BYTES ? bytes : VECTOR_BYTES;
    char *data = route.data + lane * route.size;
    for (size_t done = 0; done < bytes; done += piece) {
        char *to = (route.store ? memory : data) + done;
        const char *from = (route.store ? data : memory) + done;
        if (piece == VECTOR_BYTES)
            *(loose_vector *)to = *(const loose_vector *)from;
        else
            memcpy(to, from, piece);
    }
}

LANE_INLINE void broadcast(struct route route, const char *memory, int first, int count)
{
    alignas(16) char element[16];
    memcpy(element, memory, route.size);
    char *data = route.data + first * route.size;
    if (route.size == sizeof(u32))
        for (int i = 0; i < count / VECTOR_LANES(u32); i++)
            ((vector_u32 *)data)[i] = (vector_u32){0} + *(u32 *)element;
    else if (route.size == sizeof(u64))
        for (int i = 0; i < count / VECTOR_LANES(u64); i++)
            ((vector_u64 *)data)[i] = (vector_u64){0} + *(u64 *)element;
    else
        for (int i = 0; i < count; i++)
            memcpy(data + i * route.size, element, route.size);
}

/* Serves `count` lanes from `first`, all active, if their addresses are consecutive or the same. */
LANE_INLINE bool move_together(struct route route, int first, int count)
{
    char *memory;
    u64 reach = base_of(route, first + count - 1) - base_of(route, first);
    if (reach == (count - 1) * route.size) {
        if (!steps(route, first, count, route.size) || !locate(route, first, count, &memory))
            return false;
        move(route, memory, first, count);
        /* The next warp or block goes on from here, at distances that the processor does not learn.
         */
        if (!route.shared)
            for (size_t line = 0; line < count * route.size; line += CACHE_LINE)
                __builtin_prefetch(
                    memory + (count == LANES ? PREFETCH_WARPS : 1) * count * route.size + line);
        return true;
    }
    if (route.store || reach || !steps(route, first, count, 0) || !locate(route, first, 1, &memory))
        return false;
    broadcast(route, memory, first, count);
    return true;
}

LANE_INLINE bool move_each(struct route route, u32 lanes)
{
    for_each_lane (lane, lanes) {
        char *memory;
        if (!locate(route, lane, 1, &memory))
            return false;
        move(route, memory, lane, 1);
    }
    return true;
}

/* Whether all 32 addresses are good, if a few vector operations can tell. */
LANE_INLINE bool all_inside(struct route route)
{
    if (route.shared) {
        /* Sizes are far below 2^31, so the sign of a difference tells. */
        u32 last = route.warp->shared_bytes - route.size;
        vector_u32 signs = (vector_u32){0} + last, bits = {0};
        for (int i = 0; i < LANES / VECTOR_LANES(u32); i++) {
            vector_u32 addresses = ((const vector_u32 *)route.addresses)[i] + (u32)route.offset;
            signs |= last - addresses;
            bits |= addresses;
        }
        return is_zero((vector_u64)(((signs | bits) & F32_SIGN) | (bits & (u32)(route.size - 1))));
    }
    char *memory;
    vector_u64 differences = {0};
    for (int i = 0; i < LANES / VECTOR_LANES(u64); i++)
        differences |= (((const vector_u64 *)route.addresses)[i] + route.offset) ^
                       (base_of(route, 0) + route.offset);
    return is_zero(differences & ~(EXEC_PAGE_SIZE - route.size)) && locate(route, 0, 1, &memory);
}

/* For addresses that all_inside() has passed. */
LANE_INLINE void move_unchecked(struct route route)
{
    char *shared = route.warp->shared;
#pragma GCC unroll 4
    for (int lane = 0; lane < LANES; lane++) {
        u64 address = base_of(route, lane) + route.offset;
        move(route, route.shared ? shared + (u32)address : (char *)address, lane, 1);
    }
}

LANE_INLINE bool move_all(struct route route)
{
    u32 lanes = route.warp->active;
    if (lanes == ALL_LANES && move_together(route, 0, LANES))
        return true;
    for (int first = 0; first < LANES; first += HALF)
        if ((lanes >> first & HALF_MASK) == HALF_MASK && move_together(route, first, HALF))
            lanes &= ~(HALF_MASK << first);
    if (lanes != ALL_LANES || !all_inside(route))
        return move_each(route, lanes);
    move_unchecked(route);
    return true;
}

/* The cases that are worth trying before a function with a stack frame is called. */
LANE_INLINE bool move_quickly(struct route route)
{
    if (route.warp->active != ALL_LANES)
        return false;
#if VECTOR_BYTES == 64
    /* Any pattern within 32 words of the first lane's. Shared memory is padded for this. */
    if (route.shared && !route.store && route.size == sizeof(u32)) {
        const vector_u32 *bases = route.addresses;
        u32 first = base_of(route, 0);
        vector_u32 low = bases[0] - first, high = bases[1] - first;
        u32 start = first + route.offset, room = route.warp->shared_bytes - start;
        vector_u32 beyond = ((room - 4 - low) | (room - 4 - high)) & F32_SIGN;
        if (start % sizeof(u32) == 0 && start < route.warp->shared_bytes &&
            is_zero((vector_u64)(((low | high) & ~(u32)(SHARED_PADDING - sizeof(u32))) | beyond))) {
            const loose_vector *window = (const void *)(route.warp->shared + start);
            __m512i lower = (__m512i)window[0], upper = (__m512i)window[1];
            ((__m512i *)route.data)[0] =
                _mm512_permutex2var_epi32(lower, (__m512i)(low / 4), upper);
            ((__m512i *)route.data)[1] =
                _mm512_permutex2var_epi32(lower, (__m512i)(high / 4), upper);
            return true;
        }
    }
#endif
    return move_together(route, 0, LANES) ||
           (move_together(route, 0, HALF) && move_together(route, HALF, HALF));
}

/* Copies between the registers of a vector, or of a small element, and its bytes lane by lane. */
LANE_INLINE void transpose(const u32 *slots, char *regs, char *data, size_t element, size_t count,
                           bool store)
{
    for (size_t k = 0; k < count; k++) {
        void *reg = regs + SLOT_OFFSET(slots[k]);
        INDEPENDENT
        for (size_t lane = 0; lane < LANES; lane++) {
            size_t i = lane * count + k;
            if (store && element == 1)
                ((uint8_t *)data)[i] = ((u32 *)reg)[lane];
            else if (store && element == 2)
                ((uint16_t *)data)[i] = ((u32 *)reg)[lane];
            else if (store)
                memcpy(data + i * element, (char *)reg + lane * element, element);
            else if (element < 4)
                ((u32 *)reg)[lane] = element == 1 ? ((uint8_t *)data)[i] : ((uint16_t *)data)[i];
            else
                memcpy((char *)reg + lane * element, data + i * element, element);
        }
    }
}

LANE_INLINE void transpose_as(const struct op *op, const u32 *slots, char *regs, char *data,
                              size_t size, bool store)
{
    size_t count = op->mode.transfer.count;
    if (count == 1 && size <= 2)
        transpose(slots, regs, data, size, 1, store);
    else if (count == 2 && size >= 2)
        transpose(slots, regs, data, size / 2, 2, store);
    else if (size >= 4)
        transpose(slots, regs, data, size / 4, 4, store);
}

/* Serves generic addresses that all lie in shared memory, as those of many functions do. */
LANE_INLINE bool move_through_window(struct route route)
{
    alignas(64) u32 offsets[LANES];
    u64 strays = 0;
    for (u64 lane = 0; lane < LANES; lane++) {
        u64 offset = base_of(route, lane) + route.offset - SHARED_WINDOW;
        offsets[lane] = offset;
        strays |= offset & -(route.warp->active >> lane & UINT64_C(1));
    }
    return strays <= UINT32_MAX &&
           move_all((struct route){route.warp, offsets, 0, route.data, route.size, .shared = true,
                                   .store = route.store});
}

#define ROUTE(data, size, shared, store)                                                           \
    (struct route)                                                                                 \
    {                                                                                              \
        warp, regs + op->a, op->with.offset, data, size, shared, store, false, 0                   \
    }

/* A load's results are registers of their own, whose inactive lanes may take any value. */
LANE_INLINE const struct op *transfer(const struct op *op, char *regs, struct warp *warp, void *out,
                                      size_t size, bool shared, bool store)
{
    char *staged = warp->block->staged;
    bool direct = (size == 4 || size == 8) && op->mode.transfer.count == 1;
    char *data = !direct ? staged : store ? regs + op->b : out;
    if (store && !direct)
        transpose_as(op, op->slots + 1, regs, staged, size, true);
    struct route route = ROUTE(data, size, shared, store);
    bool is_generic = !shared && op->mode.transfer.space == PTX_GENERIC;
    bool in_window = is_generic && base_of(route, first_lane(warp->active)) >= SHARED_WINDOW;
    if (!(in_window ? move_through_window(route) : move_all(route)))
        return (store ? op_store : op_load)(op, regs, warp, out);
    if (!store && size <= 2 && op->outs == 1)
        transpose(&(u32){0}, out, staged, size, 1, false);
    else if (!store && !direct)
        transpose_as(op, op->slots, regs, staged, size, false);
    return op + 1;
}

#define DEFINE_TRANSFER(name, size, shared, store)                                                 \
    __attribute__((noinline)) static OP_HANDLER(name##size)                                        \
    {                                                                                              \
        return transfer(op, regs, warp, out, size, shared, store);                                 \
    }
#define DEFINE_WORD(name, size, shared, store)                                                     \
    static OP_HANDLER(name##_word##size)                                                           \
    {                                                                                              \
        bool done = move_quickly(ROUTE((store) ? regs + op->b : out, size, shared, store));        \
        return done ? op + 1 : name##size(op, regs, warp, out);                                    \
    }
#define DEFINE_SIZES(name, shared, store)                                                          \
    DEFINE_TRANSFER(name, 1, shared, store)                                                        \
    DEFINE_TRANSFER(name, 2, shared, store)                                                        \
    DEFINE_TRANSFER(name, 4, shared, store)                                                        \
    DEFINE_TRANSFER(name, 8, shared, store)                                                        \
    DEFINE_TRANSFER(name, 16, shared, store)                                                       \
    DEFINE_WORD(name, 4, shared, store)                                                            \
    DEFINE_WORD(name, 8, shared, store)
DEFINE_SIZES(load_global, false, false)
DEFINE_SIZES(load_shared, true, false)
DEFINE_SIZES(store_global, false, true)
DEFINE_SIZES(store_shared, true, true)

LANE_INLINE const struct op *indexed(const struct op *op, char *regs, struct warp *warp, void *out,
                                     size_t size, bool store, op_handler *general)
{
    const u64 *array = (const void *)(regs + (store ? SLOT_OFFSET(op->slots[3]) : op->c));
    struct route route = {warp,
                          regs + (store ? op->c : op->b),
                          array[0] + op->with.offset,
                          store ? regs + op->b : out,
                          size,
                          .store = store,
                          .indexed = true,
                          .sign = (u64)op->mode.transfer.variant << 31};
    if (move_quickly(route))
        return op + 1;
    u64 *addresses = (void *)(regs + op->a);
    INDEPENDENT
    for (int lane = 0; lane < LANES; lane++)
        addresses[lane] = array[lane] + base_of(route, lane);
    return general(op, regs, warp, out);
}

#define DEFINE_INDEXED(name, size, store)                                                          \
    static OP_HANDLER(name##_indexed##size)                                                        \
    {                                                                                              \
        return indexed(op, regs, warp, out, size, store, name##_global##size);                     \
    }
DEFINE_INDEXED(load, 4, false)
DEFINE_INDEXED(load, 8, false)
DEFINE_INDEXED(store, 4, true)
DEFINE_INDEXED(store, 8, true)

/* Histograms live on this. Shared memory belongs to one thread, so a plain addition is atomic. */
static OP_HANDLER(count_shared)
{
    struct route route = ROUTE(regs + op->b, sizeof(u32), true, true);
    if (!all_inside(route))
        return op_atomic(op, regs, warp, out);
    char *shared = warp->shared;
    for_each_lane (lane, warp->active)
        *(u32 *)(shared + (u32)(base_of(route, lane) + route.offset)) += ((u32 *)route.data)[lane];
    return op + 1;
}

/* Where all lanes name one place in local memory, its first row of words; else NULL. */
LANE_INLINE u32 *local_rows(const struct op *op, char *regs, const struct warp *warp)
{
    const u32 *addresses = (const u32 *)(regs + op->a);
    u32 size = op->mode.transfer.element * op->mode.transfer.count;
    u32 address = addresses[0] + op->with.offset;
    if (!steps_u32(addresses, LANES, 0) || address & (size - 1) ||
        (u64)address + size > warp->frame->local_end)
        return NULL;
    return local_word(warp, address, 0);
}

/* These two take elements of 4 and 8 bytes. */
static OP_HANDLER(load_local)
{
    const u32 *row = local_rows(op, regs, warp);
    if (!row)
        return op_load(op, regs, warp, out);
    for (int k = 0; k < op->outs; k++) {
        void *to = k == 0 ? out : regs + SLOT_OFFSET(op->slots[k]);
        if (op->mode.transfer.element == sizeof(u32))
            memcpy(to, row, LANES * sizeof *row);
        else
            for (int lane = 0; lane < LANES; lane++)
                ((u64 *)to)[lane] = row[lane] | (u64)row[LANES + lane] << 32;
        row += LANES * op->mode.transfer.element / sizeof *row;
    }
    return op + 1;
}

static OP_HANDLER(store_local)
{
    u32 *row = local_rows(op, regs, warp);
    if (!row)
        return op_store(op, regs, warp, out);
    int words = op->mode.transfer.element / sizeof *row;
    for (int k = 1; k < op->ins; k++) {
        const u32 *from = (const u32 *)(regs + SLOT_OFFSET(op->slots[k]));
        for (int word = 0; word < words; word++, row += LANES) {
            alignas(64) u32 part[LANES];
            for (int lane = 0; lane < LANES && words == 2; lane++)
                part[lane] = ((const u64 *)from)[lane] >> 32 * word;
            select_u32(row, words == 2 ? part : from, row, warp->active);
        }
    }
    return op + 1;
}

/* An array in a parameter is read this way, and nearly always at one place for all active lanes. */
static OP_HANDLER(load_param)
{
    const struct run *run = warp->block->run;
    const u32 *addresses = (const u32 *)(regs + op->a);
    u32 first = addresses[first_lane(warp->active)], address = first + op->with.offset, same = 0;
    u32 element = op->mode.transfer.element, size = element * op->mode.transfer.count;
    for (int i = 0; i < LANES / VECTOR_LANES(u32); i++)
        same |= mask_of_u32((vector_u32)(((const vector_u32 *)addresses)[i] == first))
                << i * VECTOR_LANES(u32);
    if (warp->active & ~same || address & (size - 1) || (u64)address + size > run->param_bytes)
        return op_load(op, regs, warp, out);
    const char *from = (const char *)run->launch->params + address;
    for (int k = 0; k < op->outs; k++, from += element) {
        struct route to = {.data = k == 0 ? out : regs + SLOT_OFFSET(op->slots[k])};
        if (element == sizeof(u64)) {
            to.size = sizeof(u64);
            broadcast(to, from, 0, LANES);
            continue;
        }
        u32 word = 0;
        if (element == sizeof word)
            memcpy(&word, from, sizeof word);
        else
            word = (uint8_t)from[0] | (element == 2 ? (uint8_t)from[1] << 8 : 0);
        to.size = sizeof word;
        broadcast(to, (const char *)&word, 0, LANES);
    }
    return op + 1;
}

LANE_INLINE void widen(u64 *restrict to, const char *regs, u32 slot, u64 offset)
{
    const void *from = regs + SLOT_OFFSET(slot);
    if (SLOT_WIDTH(slot) == WIDTH_WIDE)
        for (int lane = 0; lane < LANES; lane++)
            to[lane] = ((const u64 *)from)[lane] + offset;
    else
        for (int lane = 0; lane < LANES; lane++)
            to[lane] = ((const u32 *)from)[lane] + (u32)offset;
}

/* `next` follows an access that ran in another way than the kit's, unless it must run again. */
static const struct op *after_detour(const struct op *op, struct warp *warp, const struct op *next)
{
    const struct observed_block *observed = warp->block->observed;
    return next && observed->follows_values && !warp->block->doubts ? doubts_begin(op, warp) : next;
}

static OP_HANDLER(observe_next)
{
    const struct op *next = op + 1;
    if (!warp->block->observed)
        return next;
    struct transfer transfer = next->mode.transfer;
    u32 size = transfer.element * transfer.count;
    if (transfer.space == PTX_SHARED && next->outs &&
        ((const struct observed_block *)warp->block->observed)->ignores_shared_reads &&
        all_inside(
            (struct route){warp, regs + next->a, next->with.offset, .size = size, .shared = true}))
        return next;

    alignas(64) u64 addresses[LANES], values[LANES];
    widen(addresses, regs, next->slots[next->outs], next->with.offset);
    if (transfer.space == PTX_GENERIC) {
        u64 bits = 0;
        for_each_lane (lane, warp->active)
            bits |= addresses[lane];
        if (bits >> SPACE_ADDRESS_BITS)
            return after_detour(op, warp, access_observed_instead(next, regs, warp));
    }
    bool has_values = transfer.space == PTX_SHARED && !next->outs && transfer.count == 1;
    if (has_values)
        widen(values, regs, next->slots[1], 0);
    struct observed_access access = {
        .lanes = warp->active,
        .size = size,
        .operation = next->outs ? OBSERVED_READ : OBSERVED_WRITE,
        .addresses = addresses,
        .values = has_values ? values : NULL,
    };
    u32 allowed = access_report(&access, next, warp, transfer.space);
    return LIKELY(allowed == warp->active)
               ? next
               : after_detour(op, warp, access_vetoed_instead(next, regs, warp, allowed));
}

#define ALL_SIZES(name) name##1, name##2, name##4, name##8, name##16, name##_word4, name##_word8

const struct memory_kit VARIANT_NAME(memory_kit) = {
    .load = {{ALL_SIZES(load_global)}, {ALL_SIZES(load_shared)}},
    .store = {{ALL_SIZES(store_global)}, {ALL_SIZES(store_shared)}},
    .indexed = {{load_indexed4, load_indexed8}, {store_indexed4, store_indexed8}},
    .count_shared = count_shared,
    .observe_next = observe_next,
    .load_local = load_local,
    .store_local = store_local,
    .load_param = load_param,
};

/*
 * From instructions to nodes. A lowering function takes each part of the instruction that it
 * understands; if a part is left over, the instruction is reported as unsupported, so that no
 * modifier is ever ignored by accident.
 */
#ifndef KERF_SOFT_ENGINE_TRANSLATE_LOWER_H
#define KERF_SOFT_ENGINE_TRANSLATE_LOWER_H

#include "soft/engine/run/ops.h"
#include "soft/engine/translate/builder.h"

/* Sets of types. */
#define TYPE(name) (UINT64_C(1) << PTX_##name)
#define SIGNED_TYPES (TYPE(S16) | TYPE(S32) | TYPE(S64))
#define INTEGER_TYPES (SIGNED_TYPES | TYPE(U16) | TYPE(U32) | TYPE(U64))
#define BYTE_TYPES (TYPE(B8) | TYPE(U8) | TYPE(S8))
#define BIT_TYPES (TYPE(B16) | TYPE(B32) | TYPE(B64))
#define WORD_TYPES (TYPE(U32) | TYPE(S32))
#define HALF_TYPES (TYPE(F16) | TYPE(F16X2) | TYPE(BF16) | TYPE(BF16X2))
#define FLOAT_TYPES (TYPE(F32) | TYPE(F64) | HALF_TYPES)
#define PLAIN_TYPES (INTEGER_TYPES | BIT_TYPES | TYPE(F32) | TYPE(F64))
#define ANY_TYPE UINT64_MAX

struct lowering {
    const char *opcode;
    uint64_t types; /* that the instruction's first type must be among */
    void (*lower)(struct builder *b, int variant);
    int variant;
};

/* Each ends with an empty row. */
extern const struct lowering integer_lowerings[], bit_lowerings[], float_lowerings[],
    compare_lowerings[], convert_lowerings[], move_lowerings[], memory_lowerings[],
    atomic_lowerings[], control_lowerings[], warp_lowerings[], matrix_lowerings[],
    texture_lowerings[], video_lowerings[];

/* lower.c: the parts of the instruction. */

bool take(struct builder *b, const char *modifier);
/* `choices` are words between spaces. The position of the one that is present, or -1. */
int take_choice(struct builder *b, const char *choices);
/* The same, where one must be present. 0 after failing. */
int need_choice(struct builder *b, const char *choices);
/* Drops the modifiers that start with `prefix`. */
bool take_prefixed(struct builder *b, const char *prefix);
/* After failing, some type of `allowed`. */
enum ptx_type take_type(struct builder *b, uint32_t index, uint64_t allowed);
enum ptx_space take_space(struct builder *b);
uint32_t take_vector(struct builder *b);
/* Never NULL. */
const struct ptx_operand *take_operand(struct builder *b, uint32_t index);

/* operands.c */

enum width width_for(enum ptx_type type);

static inline bool is_signed(enum ptx_type type)
{
    return ptx_type_kind(type) == PTX_KIND_SIGNED;
}

static inline bool is_among(enum ptx_type type, uint64_t types)
{
    return types >> type & 1;
}

/* A value of the type's width. The bits above a small type hold anything. */
value read_operand(struct builder *b, const struct ptx_operand *operand, enum ptx_type type);
/* Extends `v`, as its type says, to a register that is larger. */
void write_operand(struct builder *b, const struct ptx_operand *operand, value v,
                   enum ptx_type type);
value input(struct builder *b, uint32_t index, enum ptx_type type);
/* Like input(), with a small integer extended to 32 bits. */
value exact_input(struct builder *b, uint32_t index, enum ptx_type type);
/* Writes operand 0. */
void output(struct builder *b, value v, enum ptx_type type);
/* Item `index` of a vector of `count`, or the operand itself for a count of 1. Never NULL. */
const struct ptx_operand *element(struct builder *b, const struct ptx_operand *operand,
                                  uint32_t index, uint32_t count);
/* The two wide values of a 128-bit register. */
value half_of_128(struct builder *b, const struct ptx_operand *operand, int half);
/* Whether the text ever reads what is written to `operand`. */
bool is_used(const struct builder *b, const struct ptx_operand *operand);
/* The value of an operand that must be a constant. */
uint64_t immediate(struct builder *b, uint32_t index);

/* Fills the bits above a type of 8 or 16 bits with zeros or with its sign. */
value extend_small(struct builder *b, value v, enum ptx_type type);
/* Cuts or extends `v`, which has `type`, to `width`. */
value resize(struct builder *b, value v, enum ptx_type type, enum width width);
value narrow_constant(struct builder *b, uint32_t bits);
/* A constant as wide as `like`. */
value constant_like(struct builder *b, value like, uint64_t bits);
value choose(struct builder *b, value predicate, value yes, value no);
value invert(struct builder *b, value predicate);

/* symbols.c */

struct address {
    enum ptx_space space; /* a function's parameters are local; constants are global */
    value base;           /* narrow for shared and local memory */
    int64_t offset;
};

void place_variables(struct builder *b);
value special(struct builder *b, enum special which);
/* The narrow address of an offset into the frame. */
struct address frame_address(struct builder *b, uint32_t offset);
/* A name's value: a special register, or an address in the name's own space. */
value read_name(struct builder *b, const struct ptx_operand *operand, enum width width);
/* The address in "[...]", for an instruction that names `space`. */
struct address read_address(struct builder *b, const struct ptx_operand *operand,
                            enum ptx_space space);
/* The address with its offset added in. */
value flat_address(struct builder *b, struct address address);
uint64_t window_of(enum ptx_space space);

/* lower_integer.c: operations that pick their width from their inputs. */

value add(struct builder *b, value x, value y);
value subtract(struct builder *b, value x, value y);
value bit_and(struct builder *b, value x, value y);
value bit_or(struct builder *b, value x, value y);
value bit_xor(struct builder *b, value x, value y);
value shift_left(struct builder *b, value x, uint32_t count);
value shift_right(struct builder *b, value x, uint32_t count);
value minimum(struct builder *b, value x, value y, bool is_signed);
value maximum(struct builder *b, value x, value y, bool is_signed);
value less(struct builder *b, value x, value y, bool is_signed);
value equal(struct builder *b, value x, value y);

/* lower_float.c */

/* The mode of an application. */
uint32_t rounding_mode(int rounding);
/* How many numbers a type packs, and their type. */
uint32_t part_count(enum ptx_type type);
enum ptx_type part_type(enum ptx_type type);
/* One of the numbers in `v` as an f32, or as an f64 if it is one. */
value unpack_float(struct builder *b, value v, enum ptx_type type, uint32_t part, bool flush);
/* An f32 as a 16-bit float, rounded to the nearest. Other types stay as they are. */
value pack_float(struct builder *b, value v, enum ptx_type type);

/* lower_memory.c */

struct ordering {
    bool strong, acquires, releases;
};

/* Takes the memory order, the scope and the hints about caches. */
struct ordering take_memory_order(struct builder *b);
void emit_fence(struct builder *b, bool needed);
void emit_poll(struct builder *b);
void emit_load(struct builder *b, struct address address, struct transfer transfer, value *values);
void emit_store(struct builder *b, struct address address, struct transfer transfer,
                const value *values);

/* lower_atomic.c */

/* cp.async.mbarrier.arrive */
void lower_copy_arrival(struct builder *b);

/* lower_call.c */

void lower_call(struct builder *b, int unused);
void emit_return(struct builder *b);
/* Moves a register or a vector of them to or from the frame. */
void pass_register(struct builder *b, const struct ptx_operand *operand, uint32_t offset,
                   bool store);

/* lower_warp.c */

void emit_warp_barrier(struct builder *b, value members);
/* `v` as the lane numbered `source` has it, with the whole warp taking part. */
value from_lane(struct builder *b, value v, value source);
/* Brings the whole warp together, for an instruction that is .sync.aligned. */
void emit_convergence(struct builder *b);

#endif

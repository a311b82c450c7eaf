/*
 * The state of translating one function. The first failure sticks: after it nothing is emitted and
 * every value is 0, so that lowering code needs no checks.
 */
#ifndef KERF_SOFT_ENGINE_TRANSLATE_BUILDER_H
#define KERF_SOFT_ENGINE_TRANSLATE_BUILDER_H

#include "soft/engine/lanes/kit.h"
#include "soft/engine/module.h"

#define NODE_MAX_OUTS 8
#define NODE_MAX_INS 24

/* A register of the program: one of the PTX's, or a temporary. Never 0. */
typedef uint32_t value;

struct value_info {
    enum width width;
    bool temporary;
    bool invariant; /* the prologue computes it */
    /* Whether it lives within one stretch of code that lanes cannot leave or join. */
    bool fleeting;
    uint32_t writes, reads;
    uint32_t stretch, last_node;
    uint32_t slot; /* 0 until it has one */
};

enum node_flag {
    NODE_PURE = 1,      /* it has no effect but its results, which depend only on its inputs */
    NODE_ALL_LANES = 2, /* it writes inactive lanes too */
    NODE_WAITS = 4,     /* lanes may be parked before or after it */
    NODE_ENDS = 8,      /* the next node does not follow from it */
    NODE_PROLOGUE = 16,
    NODE_LABEL = 32,
    NODE_DEAD = 64,
    NODE_TRANSFER = 128, /* a load or a store */
};

struct node {
    op_handler *run;
    union op_argument with;
    union op_mode mode;
    uint32_t site;
    uint32_t first; /* in the builder's `mentions`: the results, then the inputs */
    uint8_t outs, ins, flags;
    enum lane_op lane_op;
    uint32_t label;  /* its own, or where it branches to */
    uint32_t labels; /* of a jump table: how many, in `tables` from index `label` */
};

/* A node to be. Its lists end at the first 0. */
struct emission {
    op_handler *run;
    unsigned flags;
    union op_argument with;
    union op_mode mode;
    uint32_t label, labels;
    value outs[NODE_MAX_OUTS], ins[NODE_MAX_INS];
};

struct pending_function {
    const struct symbol *symbol;
    struct function *function;
};

/* What the functions of one program share. */
struct translation {
    const struct exec_module *module;
    const struct lane_kit *kit;
    struct program *program;
    bool observed;
    bool calls_indirectly;
    uint32_t dynamic_shared_alignment;
    struct map shared_offsets; /* by a variable's address in the typed form: its offset, plus one */
    struct pending_function *pending;
    size_t pending_count, pending_capacity;
    struct exec_error *error;
};

struct builder {
    struct translation *translation;
    const struct symbol *symbol;
    struct function *function;
    struct ptx_body *body;
    bool is_kernel;
    int status;

    struct value_info *values;
    struct node *nodes;
    value *mentions;
    uint32_t *tables;
    size_t value_count, node_count, mention_count, table_count;
    size_t value_capacity, node_capacity, mention_capacity, table_capacity;
    uint32_t label_count; /* the body's come first */
    struct map constants[WIDTH_WIDE + 1];
    value all_ones;

    value *registers;         /* by the body's index; a 128-bit one takes two in a row */
    uint32_t *register_uses;  /* how often the text names each */
    uint32_t *variable_bases; /* offsets into the frame or into shared memory */
    value carry, local_base;

    /* The instruction being lowered, and how much of it has been understood. */
    const struct ptx_instruction *instruction;
    uint32_t site;
    uint32_t taken_modifiers, taken_types, taken_operands; /* a bit for each */
    bool taken_space, taken_vector;
};

/* builder.c. The failures return 0. */

/* For valid PTX that we cannot run. */
value unsupported(struct builder *b);
value invalid(struct builder *b, const char *format, ...) PRINTF_LIKE(2);
value no_memory(struct builder *b);
/* Zeroed memory that lives as long as the program. NULL after failing. */
void *keep(struct builder *b, size_t size);

value new_value(struct builder *b, enum width width);
value constant(struct builder *b, enum width width, uint64_t bits);
void emit(struct builder *b, const struct emission *emission);
/* Emits a node with one new result, which it returns. */
value emit_value(struct builder *b, enum width width, struct emission emission);
#define EMIT(b, ...) emit(b, &(struct emission){__VA_ARGS__})

struct application {
    enum lane_op op;
    value ins[3];
    uint32_t mode; /* XORed into a comparison; for arithmetic, a rounding mode of fenv.h plus one */
};

value apply(struct builder *b, struct application application);
#define APPLY(b, lane_op, ...) apply(b, (struct application){.op = (lane_op), .ins = {__VA_ARGS__}})
/* A rare instruction's lanes, one by one. */
#define SCALAR(b, width, function, mode_bits, ...)                                                 \
    emit_value(b, width,                                                                           \
               (struct emission){.run = op_scalar,                                                 \
                                 .flags = NODE_PURE,                                               \
                                 .with.scalar = (function),                                        \
                                 .mode.bits = (mode_bits),                                         \
                                 .ins = {__VA_ARGS__}})

/* Gives a node other inputs. False, with nothing changed, where memory runs out. */
bool replace_inputs(struct builder *b, struct node *node, const value *ins, uint8_t count);

void assign(struct builder *b, value target, value source);
uint32_t new_label(struct builder *b);
void place_label(struct builder *b, uint32_t label);

static inline enum width width_of(const struct builder *b, value v)
{
    return b->values[v].width;
}

static inline value *node_outs(const struct builder *b, const struct node *node)
{
    return b->mentions + node->first;
}

static inline value *node_ins(const struct builder *b, const struct node *node)
{
    return b->mentions + node->first + node->outs;
}

/* translate.c */

/* The function of `symbol` in this program, which will be translated in its turn. */
struct function *function_for(struct builder *b, const struct symbol *symbol);
/* Takes room in the frame, in shared memory. */
uint32_t allocate_local(struct builder *b, uint64_t size, uint32_t alignment);
uint32_t allocate_shared(struct builder *b, const struct ptx_variable *variable);

/* The passes, in their order. */
void lower_body(struct builder *b);
void order_blocks(struct builder *b);
void simplify(struct builder *b);
void assemble(struct builder *b);
/* A part of simplify(). */
void index_accesses(struct builder *b);

#endif

/* Branches, exits and the barriers of a block. */
#include "base/array.h"
#include "soft/engine/translate/lower.h"

#define MAX_TABLE_ENTRIES (1 << 22)

static uint32_t label_of(struct builder *b, const struct ptx_operand *operand)
{
    if (operand->kind != PTX_OPERAND_LABEL)
        return invalid(b, "'%.*s' is not a label", PTX_TEXT(operand->source));
    return operand->index;
}

static void lower_branch(struct builder *b, int unused)
{
    take(b, "uni");
    EMIT(b, .run = op_jump, .flags = NODE_ENDS, .label = label_of(b, take_operand(b, 0)));
}

static void lower_table_branch(struct builder *b, int unused)
{
    need_choice(b, "idx");
    take(b, "uni");
    uint32_t label = label_of(b, take_operand(b, 1)), first = b->table_count;
    const struct ptx_operand *list = b->status ? NULL : b->body->labels[label].targets;
    if (!list || b->table_count > MAX_TABLE_ENTRIES) {
        invalid(b, list ? "the function has too many jump tables"
                        : "its label is no .branchtargets list");
        return;
    }
    if (ARRAY_RESERVE(b->tables, b->table_capacity, b->table_count + list->count)) {
        no_memory(b);
        return;
    }
    for (uint32_t i = 0; i < list->count; i++)
        b->tables[b->table_count++] = label_of(b, &list->items[i]);
    EMIT(b, .run = op_jump_table, .flags = NODE_ENDS, .label = first, .labels = list->count,
         .ins = {input(b, 0, PTX_U32)});
}

static void lower_return(struct builder *b, int unused)
{
    take(b, "uni");
    emit_return(b);
}

static void lower_exit(struct builder *b, int traps)
{
    EMIT(b, .run = traps ? op_trap : op_exit, .flags = NODE_ENDS);
}

static void lower_sleep(struct builder *b, int unused)
{
    EMIT(b, .run = op_sleep, .flags = NODE_WAITS, .ins = {input(b, 0, take_type(b, 0, TYPE(U32)))});
}

static void lower_barrier(struct builder *b, int is_aligned)
{
    if (take(b, "warp")) {
        need_choice(b, "sync");
        emit_warp_barrier(b, input(b, 0, PTX_B32));
        return;
    }
    if (take_choice(b, "cta cluster") == 1)
        unsupported(b);
    enum barrier_mode kind = need_choice(b, "sync arrive red");
    bool reduces = kind == BARRIER_COUNT;
    kind += reduces ? need_choice(b, "popc and or") : 0;
    struct emission barrier = {
        .run = op_barrier,
        .flags = NODE_WAITS,
        .mode.bits = kind | (take(b, "aligned") || is_aligned ? BARRIER_ALIGNED : 0),
        .ins = {input(b, reduces, PTX_U32)},
    };
    bool has_count = b->instruction->operand_count > 1 + 2U * reduces;
    barrier.ins[1] = has_count ? input(b, reduces + 1, PTX_U32) : narrow_constant(b, 0);
    if (!reduces) {
        emit(b, &barrier);
        return;
    }
    enum ptx_type type = take_type(b, 0, kind == BARRIER_COUNT ? TYPE(U32) : TYPE(PRED));
    barrier.ins[2] = input(b, 2 + has_count, PTX_PRED);
    output(b, emit_value(b, width_for(type), barrier), type);
}

const struct lowering control_lowerings[] = {
    {"bra", ANY_TYPE, lower_branch, 0},
    {"brx", ANY_TYPE, lower_table_branch, 0},
    {"call", ANY_TYPE, lower_call, 0},
    {"ret", ANY_TYPE, lower_return, 0},
    {"exit", ANY_TYPE, lower_exit, false},
    {"trap", ANY_TYPE, lower_exit, true},
    {"brkpt", ANY_TYPE, lower_exit, true},
    {"nanosleep", ANY_TYPE, lower_sleep, 0},
    {"bar", ANY_TYPE, lower_barrier, true},
    {"barrier", ANY_TYPE, lower_barrier, false},
    {0},
};

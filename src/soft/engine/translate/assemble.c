/* Slots for values, and operations for nodes. */
#include <stdlib.h>

#include "soft/engine/run/ops.h"
#include "soft/engine/translate/builder.h"

#define MAX_REGISTER_BYTES (16 * MIB)
#define LINE_BYTES 64

struct assembler {
    struct builder *b;
    uint64_t top;            /* of the frame */
    uint32_t next_predicate; /* in a cache line that is set aside for them */
    uint32_t *free_slots[WIDTH_WIDE + 1];
    uint32_t free_counts[WIDTH_WIDE + 1];
    struct op *prologue, *body; /* the next ones to fill */
    uint32_t *slots;
    const struct op **labels;
};

static uint32_t new_slot(struct assembler *as, enum width width)
{
    if (width != WIDTH_PREDICATE) {
        uint32_t offset = as->top;
        as->top += LANES * (width == WIDTH_WIDE ? sizeof(uint64_t) : sizeof(uint32_t));
        return offset | width;
    }
    if (as->next_predicate % LINE_BYTES == 0) {
        as->next_predicate = as->top;
        as->top += LINE_BYTES;
    }
    as->next_predicate += sizeof(uint32_t);
    return (as->next_predicate - sizeof(uint32_t)) | width;
}

static void give_slots(struct assembler *as, const value *list, int count, uint32_t *slots)
{
    for (int i = 0; i < count; i++) {
        struct value_info *info = &as->b->values[list[i]];
        uint32_t *spare = &as->free_counts[info->width];
        if (!info->slot)
            info->slot = info->fleeting && *spare ? as->free_slots[info->width][--*spare]
                                                  : new_slot(as, info->width);
        slots[i] = info->slot;
    }
}

static void free_slots(struct assembler *as, const value *list, int count, uint32_t node)
{
    for (int i = 0; i < count; i++) {
        struct value_info *info = &as->b->values[list[i]];
        if (!info->fleeting || info->last_node != node)
            continue;
        as->free_slots[info->width][as->free_counts[info->width]++] = info->slot;
        info->last_node = UINT32_MAX;
    }
}

static void place_values(struct assembler *as, const struct node *node, uint32_t *slots)
{
    const value *outs = node_outs(as->b, node), *ins = node_ins(as->b, node);
    uint32_t index = node - as->b->nodes;
    give_slots(as, ins, node->ins, slots + node->outs);
    /* A pure node may write over its input, which keeps fewer lines in the cache. */
    if (node->flags & NODE_PURE)
        free_slots(as, ins, node->ins, index);
    give_slots(as, outs, node->outs, slots);
    free_slots(as, outs, node->outs + node->ins, index);
}

static void link_targets(struct assembler *as, const struct node *node, struct op *op)
{
    if (node->run == op_jump || node->run == op_branch)
        op->with.target = as->labels[node->label];
    if (node->run != op_jump_table)
        return;
    struct jump_table *table = keep(as->b, sizeof *table + node->labels * sizeof *table->targets);
    if (!table)
        return;
    table->count = node->labels;
    for (uint32_t i = 0; i < node->labels; i++)
        table->targets[i] = as->labels[as->b->tables[node->label + i]];
    op->with.data = table;
}

static enum flow flow_of(const struct node *node)
{
    if (node->lane_op == LANE_select32 || node->lane_op == LANE_select64)
        return FLOW_SELECT;
    if (node->lane_op == LANE_and_predicate || node->lane_op == LANE_or_predicate)
        return node->lane_op == LANE_and_predicate ? FLOW_AND : FLOW_OR;
    if (node->flags & NODE_TRANSFER)
        return FLOW_TRANSFER;
    return node->flags & NODE_PURE ? FLOW_LANEWISE : FLOW_USE;
}

static void assemble_node(struct assembler *as, const struct node *node)
{
    struct op *op = node->flags & NODE_PROLOGUE ? as->prologue++ : as->body++;
    uint32_t *slots = as->slots;
    as->slots += node->outs + node->ins;
    place_values(as, node, slots);
    const uint32_t *ins = slots + node->outs;
    *op = (struct op){
        .run = node->run,
        .d = node->outs ? SLOT_OFFSET(slots[0]) : 0,
        .a = node->ins > 0 ? SLOT_OFFSET(ins[0]) : 0,
        .b = node->ins > 1 ? SLOT_OFFSET(ins[1]) : 0,
        .c = node->ins > 2 ? SLOT_OFFSET(ins[2]) : 0,
        .with = node->with,
        .mode = node->mode,
        .site = node->site,
        .slots = slots,
        .outs = node->outs,
        .ins = node->ins,
        .flow = flow_of(node),
    };
    if (node->flags & NODE_ALL_LANES && node->outs == 1 &&
        !as->b->values[node_outs(as->b, node)[0]].fleeting)
        op->merge = SLOT_WIDTH(slots[0]);
    link_targets(as, node, op);
}

/* Finds where each value ends and each label lies. */
static void survey(struct assembler *as)
{
    struct builder *b = as->b;
    const struct op *position = as->body;
    for (uint32_t i = 0; i < b->node_count; i++) {
        const struct node *node = &b->nodes[i];
        if (node->flags & NODE_DEAD)
            continue;
        if (node->flags & NODE_LABEL)
            as->labels[node->label] = position;
        else if (!(node->flags & NODE_PROLOGUE))
            position++;
        for (int k = 0; k < node->outs + node->ins; k++)
            b->values[node_outs(b, node)[k]].last_node = i;
    }
}

static bool make_room(struct assembler *as, struct stash *scratch)
{
    struct builder *b = as->b;
    size_t prologue = 1, body = 0, slots = 0;
    for (const struct node *node = b->nodes; node < b->nodes + b->node_count; node++) {
        if (node->flags & (NODE_DEAD | NODE_LABEL))
            continue;
        *(node->flags & NODE_PROLOGUE ? &prologue : &body) += 1;
        slots += node->outs + node->ins;
    }
    as->prologue = keep(b, prologue * sizeof(struct op));
    as->body = keep(b, body * sizeof(struct op));
    as->slots = keep(b, slots * sizeof *as->slots);
    as->labels = stash_alloc(scratch, b->label_count * sizeof *as->labels);
    bool complete = as->prologue && as->body && as->slots && as->labels;
    for (int width = WIDTH_PREDICATE; width <= WIDTH_WIDE; width++) {
        as->free_slots[width] = stash_alloc(scratch, b->value_count * sizeof(uint32_t));
        complete &= as->free_slots[width] != NULL;
    }
    if (!complete)
        no_memory(b);
    return complete;
}

void assemble(struct builder *b)
{
    struct assembler as = {.b = b};
    struct stash scratch = {0};
    if (make_room(&as, &scratch)) {
        const struct op *prologue = as.prologue, *entry = as.body;
        survey(&as);
        for (const struct node *node = b->nodes; node < b->nodes + b->node_count; node++)
            if (!(node->flags & (NODE_DEAD | NODE_LABEL)))
                assemble_node(&as, node);
        as.prologue->run = op_stop;
        if (as.top > MAX_REGISTER_BYTES)
            invalid(b, "its registers take more than 512 KiB a thread. Split the function");
        b->function->register_bytes = as.top + LINE_BYTES;
        b->function->prologue = prologue;
        b->function->entry = b->status ? NULL : entry;
    }
    stash_clear(&scratch);
}

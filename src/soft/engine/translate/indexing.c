/*
 * Most global accesses are array[index]. One that is given the array and the 32-bit index can tell
 * consecutive lanes from those alone, and the operations that made its address fall away.
 */
#include <stdlib.h>

#include "soft/engine/run/ops.h"
#include "soft/engine/translate/builder.h"

struct knowledge {
    const struct node *writer; /* the latest so far */
    bool uniform;              /* every lane that has it has the same, always */
};

static bool gives_uniform(const struct builder *b, const struct node *node,
                          const struct knowledge *known)
{
    op_handler *const *ops = b->translation->kit->ops;
    if (node->run == op_param || node->run == ops[LANE_splat32] || node->run == ops[LANE_splat64] ||
        node->run == ops[LANE_block_index])
        return true;
    if (node->run == op_special)
        return node->mode.bits >= SPECIAL_BLOCK_SIZE && node->mode.bits < SPECIAL_LANE;
    bool uniform = node->flags & NODE_PURE && node->ins;
    for (int i = 0; i < node->ins; i++)
        uniform &= known[node_ins(b, node)[i]].uniform;
    return uniform;
}

/* The one node that writes `v`, if nothing but straight code lies between it and every use. */
static const struct node *near_writer(const struct builder *b, const struct knowledge *known,
                                      value v)
{
    return b->values[v].fleeting && b->values[v].writes == 1 ? known[v].writer : NULL;
}

/* Whether the node multiplies by `size` an index that has not changed since. */
static bool scales_index(const struct builder *b, const struct knowledge *known,
                         const struct node *product, uint32_t size)
{
    if (!product ||
        (product->lane_op != LANE_mul_wide_s32 && product->lane_op != LANE_mul_wide_u32))
        return false;
    const value *factors = node_ins(b, product);
    const struct node *scale = known[factors[1]].writer, *index = known[factors[0]].writer;
    return known[factors[1]].uniform && scale->run == b->translation->kit->ops[LANE_splat32] &&
           scale->with.offset == size && (!index || index < product);
}

static void add_inputs(struct builder *b, struct node *node, value first, value second)
{
    value ins[NODE_MAX_INS];
    memcpy(ins, node_ins(b, node), node->ins * sizeof *ins);
    ins[node->ins] = first;
    ins[node->ins + 1] = second;
    if (!replace_inputs(b, node, ins, node->ins + 2))
        no_memory(b);
    b->values[first].reads++;
    b->values[second].reads++;
}

static void index_access(struct builder *b, const struct knowledge *known, struct node *access)
{
    struct transfer *transfer = &access->mode.transfer;
    value address = node_ins(b, access)[0];
    const struct node *sum = near_writer(b, known, address);
    if (transfer->space != PTX_GLOBAL || transfer->count != 1 ||
        transfer->element < sizeof(uint32_t) || !sum || sum->lane_op != LANE_add64)
        return;
    const value *terms = node_ins(b, sum);
    int place = known[terms[1]].uniform;
    value array = terms[place];
    const struct node *product = near_writer(b, known, terms[!place]);
    if (!known[array].uniform || !scales_index(b, known, product, transfer->element))
        return;
    /* A load may have to read its index again after it has written some lanes. */
    value index = node_ins(b, product)[0];
    if (access->outs && node_outs(b, access)[0] == index)
        return;
    transfer->variant = product->lane_op == LANE_mul_wide_s32;
    access->run =
        b->translation->kit->memory->indexed[!access->outs][transfer->element > sizeof(uint32_t)];
    /* The address stays an input, but only as room. */
    b->values[address].reads--;
    add_inputs(b, access, index, array);
}

void index_accesses(struct builder *b)
{
    struct knowledge *known = calloc(b->value_count, sizeof *known);
    if (!known) {
        no_memory(b);
        return;
    }
    for (struct node *node = b->nodes; node < b->nodes + b->node_count && !b->status; node++) {
        if (node->flags & NODE_DEAD)
            continue;
        if (node->flags & NODE_TRANSFER)
            index_access(b, known, node);
        bool uniform = gives_uniform(b, node, known);
        for (int i = 0; i < node->outs; i++) {
            value result = node_outs(b, node)[i];
            known[result] = (struct knowledge){node, uniform && b->values[result].writes == 1};
        }
    }
    free(known);
}

/*
 * Fewer nodes, and cheaper ones. Each node that goes saves a dispatch for every warp, and each
 * value found fleeting needs no merging under divergence and shares its slot with others.
 */
#include "soft/engine/translate/builder.h"

static bool in_body(const struct node *node)
{
    return !(node->flags & (NODE_DEAD | NODE_PROLOGUE));
}

static void note_mention(struct value_info *info, uint32_t stretch, bool is_write)
{
    if (info->reads + info->writes == 0) {
        info->stretch = stretch;
        info->fleeting = is_write;
    }
    info->fleeting &= info->stretch == stretch;
    *(is_write ? &info->writes : &info->reads) += 1;
}

static void count_mentions(struct builder *b)
{
    uint32_t stretch = 0;
    for (const struct node *node = b->nodes; node < b->nodes + b->node_count; node++) {
        stretch += (node->flags & (NODE_LABEL | NODE_WAITS)) != 0;
        for (int i = 0; i < node->ins; i++)
            note_mention(&b->values[node_ins(b, node)[i]], stretch, false);
        for (int i = 0; i < node->outs; i++)
            note_mention(&b->values[node_outs(b, node)[i]], stretch, true);
        stretch += (node->flags & NODE_WAITS) != 0;
    }
}

static bool mentions(const value *list, int count, value v)
{
    for (int i = 0; i < count; i++)
        if (list[i] == v)
            return true;
    return false;
}

/* Whether `producer` may write `target` in place of a temporary. */
static bool may_write(const struct builder *b, const struct node *producer, value target)
{
    if (mentions(node_outs(b, producer), producer->outs, target))
        return false;
    if (producer->flags & NODE_PURE)
        return true;
    /* Only one result of a node can be merged. */
    bool clobbers = producer->flags & NODE_ALL_LANES && producer->outs > 1;
    return !mentions(node_ins(b, producer), producer->ins, target) &&
           (!clobbers || b->values[target].fleeting);
}

/* Lowering computes into a temporary and then moves it. This makes the first node write the target.
 */
static void absorb_move(struct builder *b, struct node *move)
{
    value target = node_outs(b, move)[0], source = node_ins(b, move)[0];
    struct value_info *info = &b->values[source];
    if (!info->temporary || info->reads != 1 || info->writes != 1)
        return;
    for (struct node *node = move - 1; node->site == move->site && !(node->flags & NODE_LABEL);
         node--) {
        value *outs = node_outs(b, node);
        if (!in_body(node))
            continue;
        if (!mentions(outs, node->outs, source)) {
            if (node->flags & NODE_WAITS || mentions(outs, node->outs + node->ins, target))
                return;
            continue;
        }
        if (!may_write(b, node, target))
            return;
        while (*outs != source)
            outs++;
        *outs = target;
        b->values[target].fleeting &= !(node->flags & NODE_WAITS);
        move->flags |= NODE_DEAD;
        return;
    }
}

static void absorb_moves(struct builder *b)
{
    for (struct node *node = b->nodes; node < b->nodes + b->node_count; node++)
        if (node->lane_op == LANE_move32 || node->lane_op == LANE_move64 ||
            node->lane_op == LANE_move_predicate)
            absorb_move(b, node);
}

/* What depends only on parameters, sizes and the thread's index is the same in every block. */
static void hoist_invariants(struct builder *b)
{
    for (struct node *node = b->nodes; node < b->nodes + b->node_count; node++) {
        if (!(node->flags & NODE_PURE) || node->flags & NODE_DEAD)
            continue;
        struct value_info *result = &b->values[node_outs(b, node)[0]];
        bool invariant = result->writes == 1 && (b->is_kernel || node->flags & NODE_PROLOGUE);
        for (int i = 0; i < node->ins; i++)
            invariant &= b->values[node_ins(b, node)[i]].invariant;
        if (invariant) {
            node->flags |= NODE_PROLOGUE;
            result->invariant = true;
            result->fleeting = false;
        }
    }
}

static void drop_unused(struct builder *b)
{
    for (struct node *node = b->nodes + b->node_count; node-- > b->nodes;) {
        if (!(node->flags & NODE_PURE) || node->flags & NODE_DEAD ||
            b->values[node_outs(b, node)[0]].reads)
            continue;
        node->flags |= NODE_DEAD;
        for (int i = 0; i < node->ins; i++)
            b->values[node_ins(b, node)[i]].reads--;
    }
}

/* An index scaled by a widening multiplication and added to a base, as nearly every address is. */
static void fuse_address(struct builder *b, struct node *product, struct node *sum)
{
    bool is_signed = product->lane_op == LANE_mul_wide_s32;
    if (sum->lane_op != LANE_add64 || (!is_signed && product->lane_op != LANE_mul_wide_u32))
        return;
    value scaled = node_outs(b, product)[0];
    const value *terms = node_ins(b, sum), *factors = node_ins(b, product);
    if (b->values[scaled].reads != 1 || !mentions(terms, 2, scaled))
        return;
    value fused[] = {factors[0], factors[1], terms[terms[0] == scaled]};
    if (!replace_inputs(b, sum, fused, ARRAY_SIZE(fused)))
        return;
    sum->lane_op = is_signed ? LANE_mad_wide_s32 : LANE_mad_wide_u32;
    sum->run = b->translation->kit->ops[sum->lane_op];
    product->flags |= NODE_DEAD;
}

static void fuse_addresses(struct builder *b)
{
    struct node *previous = NULL;
    for (struct node *node = b->nodes; node < b->nodes + b->node_count; node++) {
        if (!in_body(node))
            continue;
        if (previous)
            fuse_address(b, previous, node);
        previous = node;
    }
}

void simplify(struct builder *b)
{
    count_mentions(b);
    absorb_moves(b);
    hoist_invariants(b);
    if (!b->translation->observed)
        index_accesses(b);
    drop_unused(b);
    fuse_addresses(b);
}

/* Instructions among the lanes of a warp. */
#include "soft/engine/run/meeting.h"
#include "soft/engine/translate/lower.h"

struct outcome {
    value result, flags;
};

static struct outcome meet(struct builder *b, exchange_function *exchange, uint32_t mode,
                           value members, const value ins[EXCHANGE_INPUTS])
{
    struct outcome outcome = {new_value(b, WIDTH_NARROW), new_value(b, WIDTH_PREDICATE)};
    EMIT(b, .run = op_meet, .flags = NODE_WAITS, .with.exchange = exchange, .mode.bits = mode,
         .outs = {outcome.result, outcome.flags}, .ins = {members, ins[0], ins[1], ins[2]});
    return outcome;
}

#define MEET(b, exchange, mode, members, ...)                                                      \
    meet(b, exchange, mode, members, (value[EXCHANGE_INPUTS]){__VA_ARGS__})

/* The forms from before .sync work among whichever lanes are there. */
static value take_members(struct builder *b, uint32_t index)
{
    return take(b, "sync") ? input(b, index, PTX_B32) : special(b, SPECIAL_ACTIVE_LANES);
}

static void output_both(struct builder *b, struct outcome outcome)
{
    const struct ptx_operand *target = take_operand(b, 0);
    bool is_pair = target->kind == PTX_OPERAND_PAIR;
    write_operand(b, is_pair ? &target->items[0] : target, outcome.result, PTX_B32);
    if (is_pair)
        write_operand(b, &target->items[1], outcome.flags, PTX_PRED);
}

void emit_warp_barrier(struct builder *b, value members)
{
    EMIT(b, .run = op_meet, .flags = NODE_WAITS, .ins = {members});
}

value from_lane(struct builder *b, value v, value source)
{
    if (width_of(b, v) == WIDTH_WIDE)
        return APPLY(b, LANE_join_words, from_lane(b, APPLY(b, LANE_low_word, v), source),
                     from_lane(b, APPLY(b, LANE_high_word, v), source));
    return MEET(b, b->translation->kit->shuffle, SHUFFLE_INDEX, narrow_constant(b, ALL_LANES), v,
                source, narrow_constant(b, LANES - 1))
        .result;
}

void emit_convergence(struct builder *b)
{
    need_choice(b, "sync");
    take(b, "aligned");
    emit_warp_barrier(b, narrow_constant(b, ALL_LANES));
}

static void lower_shuffle(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, TYPE(B32));
    int mode = need_choice(b, "up down bfly idx");
    output_both(b, MEET(b, b->translation->kit->shuffle, mode, take_members(b, 4),
                        input(b, 1, type), input(b, 2, type), input(b, 3, type)));
}

static void lower_vote(struct builder *b, int unused)
{
    int mode = need_choice(b, "all any uni ballot");
    enum ptx_type type = take_type(b, 0, mode == VOTE_BALLOT ? TYPE(B32) : TYPE(PRED));
    value vote = choose(b, input(b, 1, PTX_PRED), narrow_constant(b, 1), narrow_constant(b, 0));
    struct outcome outcome = MEET(b, exchange_vote, mode, take_members(b, 2), vote);
    output(b, mode == VOTE_BALLOT ? outcome.result : outcome.flags, type);
}

static void lower_match(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, TYPE(B32) | TYPE(B64));
    int mode = need_choice(b, "any all");
    value key = input(b, 1, type);
    value high = type == PTX_B64 ? APPLY(b, LANE_high_word, key) : narrow_constant(b, 0);
    output_both(b, MEET(b, exchange_match, mode, take_members(b, 2),
                        resize(b, key, type, WIDTH_NARROW), high));
}

static void lower_reduce(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, WORD_TYPES | TYPE(B32));
    int mode = need_choice(b, "add and or xor min max");
    if (is_signed(type) && mode >= REDUCE_MIN)
        mode += REDUCE_SIGNED_MIN - REDUCE_MIN;
    output(b, MEET(b, exchange_reduce, mode, take_members(b, 2), input(b, 1, type)).result, type);
}

static void lower_elect(struct builder *b, int unused)
{
    output_both(b, MEET(b, exchange_elect, 0, take_members(b, 1), 0));
}

static void lower_active_mask(struct builder *b, int unused)
{
    output(b, special(b, SPECIAL_ACTIVE_LANES), take_type(b, 0, TYPE(B32)));
}

const struct lowering warp_lowerings[] = {
    {"shfl", ANY_TYPE, lower_shuffle, 0},
    {"vote", ANY_TYPE, lower_vote, 0},
    {"match", ANY_TYPE, lower_match, 0},
    {"redux", ANY_TYPE, lower_reduce, 0},
    {"elect", ANY_TYPE, lower_elect, 0},
    {"activemask", ANY_TYPE, lower_active_mask, 0},
    {0},
};

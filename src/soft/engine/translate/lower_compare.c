/* Comparisons and selections. */
#include "soft/engine/lanes/math.h"
#include "soft/engine/translate/lower.h"

#define COMPARED_TYPES (PLAIN_TYPES | HALF_TYPES)
#define INTEGER_RELATIONS "eq ne lt le gt ge lo ls hi hs"
#define FLOAT_RELATIONS "eq ne lt le gt ge equ neu ltu leu gtu geu num nan"

/* Each relation is one of a few tests, with its inputs swapped or its result inverted. */
enum {
    SWAPPED = 1,
    INVERTED = 2,
    EQUAL = 0,
    LESS = 4,
    AT_MOST = 8,
    APART = 12,
    ORDERED = 16,
    TEST_UNIT = 4
};

static const uint8_t integer_relations[] = {
    EQUAL,          EQUAL | INVERTED, LESS, LESS | SWAPPED | INVERTED,
    LESS | SWAPPED, LESS | INVERTED,  LESS, LESS | SWAPPED | INVERTED,
    LESS | SWAPPED, LESS | INVERTED,
};

static const uint8_t float_relations[] = {
    EQUAL,
    APART,
    LESS,
    AT_MOST,
    LESS | SWAPPED,
    AT_MOST | SWAPPED,
    APART | INVERTED,
    EQUAL | INVERTED,
    AT_MOST | SWAPPED | INVERTED,
    LESS | SWAPPED | INVERTED,
    AT_MOST | INVERTED,
    LESS | INVERTED,
    ORDERED,
    ORDERED | INVERTED,
};

enum family {
    FAMILY_UNSIGNED,
    FAMILY_SIGNED,
    FAMILY_FLOAT
};

/* By family, test and width. */
static const enum lane_op tests[][5][2] = {
    {{LANE_equal32, LANE_equal64}, {LANE_less_u32, LANE_less_u64}},
    {{LANE_equal32, LANE_equal64}, {LANE_less_s32, LANE_less_s64}},
    {{LANE_equal_f32, LANE_equal_f64},
     {LANE_less_f32, LANE_less_f64},
     {LANE_at_most_f32, LANE_at_most_f64},
     {LANE_apart_f32, LANE_apart_f64},
     {LANE_ordered_f32, LANE_ordered_f64}},
};

struct comparison {
    enum ptx_type type;
    enum family family;
    unsigned relation;
    bool flush;
    int logic; /* how the third input is combined in, or -1 */
};

static struct comparison take_comparison(struct builder *b, enum ptx_type type)
{
    enum {
        FIRST_UNSIGNED_RELATION = 6
    };
    struct comparison comparison = {.type = type, .logic = take_choice(b, "and or xor")};
    if (is_among(type, FLOAT_TYPES)) {
        comparison.family = FAMILY_FLOAT;
        comparison.relation = float_relations[need_choice(b, FLOAT_RELATIONS)];
        comparison.flush = take(b, "ftz");
    } else {
        int choice = need_choice(b, INTEGER_RELATIONS);
        comparison.family =
            is_signed(type) && choice < FIRST_UNSIGNED_RELATION ? FAMILY_SIGNED : FAMILY_UNSIGNED;
        comparison.relation = integer_relations[choice];
    }
    return comparison;
}

static value compare(struct builder *b, struct comparison comparison, uint32_t part, bool opposite)
{
    static value (*const logic[])(struct builder *, value, value) = {bit_and, bit_or, bit_xor};
    enum ptx_type type = comparison.type;
    bool swapped = comparison.relation & SWAPPED, inverted = comparison.relation & INVERTED;
    struct application test = {
        .op = tests[comparison.family][comparison.relation / TEST_UNIT][ptx_type_bits(type) == 64],
        .mode = inverted != opposite ? ALL_LANES : 0,
    };
    for (int i = 0; i < 2; i++)
        test.ins[i ^ swapped] =
            comparison.family == FAMILY_FLOAT
                ? unpack_float(b, input(b, 1 + i, type), type, part, comparison.flush)
                : exact_input(b, 1 + i, type);
    value truth = apply(b, test);
    return comparison.logic < 0 ? truth : logic[comparison.logic](b, truth, input(b, 3, PTX_PRED));
}

static void lower_set_predicate(struct builder *b, int unused)
{
    struct comparison comparison = take_comparison(b, take_type(b, 0, COMPARED_TYPES));
    const struct ptx_operand *target = take_operand(b, 0);
    value first = compare(b, comparison, 0, false);
    if (target->kind != PTX_OPERAND_PAIR) {
        output(b, first, PTX_PRED);
        return;
    }
    /* The second result is the upper half's, or else the opposite comparison's. */
    bool is_pair = part_count(comparison.type) == 2;
    value second = compare(b, comparison, is_pair, !is_pair);
    write_operand(b, &target->items[0], first, PTX_PRED);
    write_operand(b, &target->items[1], second, PTX_PRED);
}

static void lower_set(struct builder *b, int unused)
{
    enum ptx_type type =
        take_type(b, 0, WORD_TYPES | TYPE(U16) | TYPE(S16) | TYPE(F32) | HALF_TYPES);
    struct comparison comparison = take_comparison(b, take_type(b, 1, COMPARED_TYPES));
    uint32_t yes = type == PTX_F32               ? f32_bits(1)
                   : part_type(type) == PTX_F16  ? f16_from_f32(1)
                   : part_type(type) == PTX_BF16 ? bf16_from_f32(1)
                                                 : UINT32_MAX;
    value parts[2] = {0};
    for (uint32_t i = 0; i < part_count(comparison.type); i++)
        parts[i] = choose(b, compare(b, comparison, i, false), narrow_constant(b, yes),
                          narrow_constant(b, 0));
    output(b, parts[1] ? APPLY(b, LANE_join_halves, parts[0], parts[1]) : parts[0], type);
}

static void lower_select(struct builder *b, int by_sign)
{
    enum ptx_type type = take_type(b, 0, PLAIN_TYPES);
    value condition;
    if (!by_sign)
        condition = input(b, 3, PTX_PRED);
    else if (take_type(b, 1, TYPE(S32) | TYPE(F32)) == PTX_S32)
        condition = less(b, narrow_constant(b, -1), input(b, 3, PTX_S32), true);
    else
        condition = APPLY(b, LANE_at_most_f32, narrow_constant(b, 0),
                          unpack_float(b, input(b, 3, PTX_F32), PTX_F32, 0, take(b, "ftz")));
    output(b, choose(b, condition, input(b, 1, type), input(b, 2, type)), type);
}

const struct lowering compare_lowerings[] = {
    {"setp", ANY_TYPE, lower_set_predicate, 0},
    {"set", ANY_TYPE, lower_set, 0},
    {"selp", ANY_TYPE, lower_select, false},
    {"slct", ANY_TYPE, lower_select, true},
    {0},
};

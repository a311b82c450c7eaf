/*
 * The video instructions, on one, two or four parts of a word. Parts are extended so far that the
 * arithmetic is exact: to 64 bits for a whole word, else to 32.
 */
#include "soft/engine/translate/lower.h"

enum video {
    ADD,
    SUBTRACT,
    AVERAGE,
    DISTANCE,
    MINIMUM,
    MAXIMUM,
    SET,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    VIDEO_COUNT
};

struct request {
    enum video video;
    bool signs[3]; /* of the result, a and b */
    bool saturates, wraps;
    int relation, secondary;
};

static struct request take_request(struct builder *b, enum video video)
{
    struct request request = {
        .video = video, .saturates = take(b, "sat"), .secondary = take_choice(b, "add min max")};
    for (uint32_t i = video == SET; i < ARRAY_SIZE(request.signs); i++)
        request.signs[i] = is_signed(take_type(b, i - (video == SET), WORD_TYPES));
    if (video == SET)
        request.relation = need_choice(b, "eq ne lt ge gt le");
    if (video >= SHIFT_LEFT)
        request.wraps = need_choice(b, "clamp wrap");
    return request;
}

static value unselected(struct builder *b, uint32_t index)
{
    struct ptx_operand operand = *take_operand(b, index);
    operand.selector.length = 0;
    return read_operand(b, &operand, PTX_B32);
}

static void write_unselected(struct builder *b, value v)
{
    struct ptx_operand operand = *take_operand(b, 0);
    operand.selector.length = 0;
    write_operand(b, &operand, v, PTX_B32);
}

static value part_of(struct builder *b, value word, uint32_t bits, uint32_t part, bool is_signed)
{
    enum ptx_type type = bits == 8 ? (is_signed ? PTX_S8 : PTX_U8) : is_signed ? PTX_S16 : PTX_U16;
    return bits == 32 ? word : extend_small(b, shift_right(b, word, part * bits), type);
}

static value with_part(struct builder *b, value word, uint32_t bits, uint32_t part, value v)
{
    value mask = narrow_constant(b, (UINT32_MAX >> (32 - bits)) << part * bits);
    return bit_xor(b, word, bit_and(b, bit_xor(b, word, shift_left(b, v, part * bits)), mask));
}

static value compared(struct builder *b, int relation, value x, value y)
{
    value truth = relation < 2   ? equal(b, x, y)
                  : relation < 4 ? less(b, x, y, true)
                                 : less(b, y, x, true);
    return choose(b, truth, constant_like(b, x, relation % 2 == 0),
                  constant_like(b, x, relation % 2));
}

static value shifted(struct builder *b, const struct request *request, value x, value y)
{
    value count = APPLY(b, LANE_low_word, y);
    count = request->wraps ? bit_and(b, count, narrow_constant(b, 31))
                           : minimum(b, count, narrow_constant(b, 32), false);
    if (request->video == SHIFT_RIGHT)
        return APPLY(b, LANE_right_s64, x, count);
    /* The hardware's intermediate result has 34 bits. */
    return APPLY(b, LANE_right_s64, shift_left(b, APPLY(b, LANE_left64, x, count), 30),
                 narrow_constant(b, 30));
}

/* Halves round away from zero. */
static value average(struct builder *b, value sum)
{
    value rounded = add(b, sum,
                        choose(b, less(b, sum, narrow_constant(b, 0), true), narrow_constant(b, 0),
                               narrow_constant(b, 1)));
    return APPLY(b, LANE_right_s32, rounded, narrow_constant(b, 1));
}

static value operate(struct builder *b, const struct request *request, value x, value y)
{
    switch (request->video) {
    case ADD:
        return add(b, x, y);
    case SUBTRACT:
        return subtract(b, x, y);
    case AVERAGE:
        return average(b, add(b, x, y));
    case DISTANCE:
        return subtract(b, maximum(b, x, y, true), minimum(b, x, y, true));
    case MINIMUM:
        return minimum(b, x, y, true);
    case MAXIMUM:
        return maximum(b, x, y, true);
    case SET:
        return compared(b, request->relation, x, y);
    default:
        return shifted(b, request, x, y);
    }
}

static value result_of(struct builder *b, const struct request *request, value x, value y,
                       uint32_t bits)
{
    value v = operate(b, request, x, y);
    if (!request->saturates)
        return v;
    uint64_t most = (UINT64_C(1) << (bits - request->signs[0])) - 1;
    v = minimum(b, v, constant_like(b, v, most), true);
    return maximum(b, v, constant_like(b, v, request->signs[0] ? ~most : 0), true);
}

/* The digit for `part` in a selector such as ".b3210", whose last digit is for part 0. */
static uint32_t selected(struct builder *b, struct ptx_text selector, uint32_t part, uint32_t limit)
{
    uint32_t digit = part + 1 < selector.length
                         ? (uint32_t)selector.start[selector.length - 1 - part] - '0'
                         : limit;
    return digit < limit ? digit : invalid(b, "'.%.*s' is not a selector", PTX_TEXT(selector));
}

static uint32_t selected_bits(struct ptx_text selector)
{
    return selector.length == 0 ? 32 : selector.start[0] == 'h' ? 16 : 8;
}

static value whole_input(struct builder *b, uint32_t index, bool is_signed)
{
    struct ptx_text selector = take_operand(b, index)->selector;
    uint32_t bits = selected_bits(selector),
             part = bits < 32 ? selected(b, selector, 0, 32 / bits) : 0;
    return resize(b, part_of(b, unselected(b, index), bits, part, is_signed),
                  is_signed ? PTX_S32 : PTX_U32, WIDTH_WIDE);
}

static void lower_whole(struct builder *b, int video)
{
    struct request request = take_request(b, video);
    struct ptx_text selector = take_operand(b, 0)->selector;
    uint32_t bits = selected_bits(selector);
    value v = result_of(b, &request, whole_input(b, 1, request.signs[1]),
                        whole_input(b, 2, request.signs[2]), bits);
    if (request.secondary >= 0) {
        value c = whole_input(b, 3, request.signs[0]);
        v = request.secondary == 0 ? add(b, v, c)
                                   : (request.secondary == 1 ? minimum : maximum)(b, v, c, true);
    }
    v = APPLY(b, LANE_low_word, v);
    write_unselected(b, bits == 32 ? v
                                   : with_part(b, input(b, 3, PTX_B32), bits,
                                               selected(b, selector, 0, 32 / bits), v));
}

/* The variant is the number of parts times VIDEO_COUNT, plus the operation. */
static void lower_parts(struct builder *b, int variant)
{
    struct request request = take_request(b, variant % VIDEO_COUNT);
    uint32_t count = variant / VIDEO_COUNT, bits = 32 / count;
    struct ptx_text mask = take_operand(b, 0)->selector;
    value words[] = {unselected(b, 1), unselected(b, 2)}, result = input(b, 3, PTX_B32);
    if (request.secondary > 0)
        unsupported(b);
    for (uint32_t part = 0; part < count; part++) {
        value in[2];
        for (uint32_t i = 0; i < 2; i++) {
            struct ptx_text selector = take_operand(b, 1 + i)->selector;
            uint32_t source =
                selector.length ? selected(b, selector, part, 2 * count) : i * count + part;
            in[i] = part_of(b, words[source / count], bits, source % count, request.signs[1 + i]);
        }
        value v = result_of(b, &request, in[0], in[1], bits);
        if (mask.length == 0 || memchr(mask.start, '0' + (int)part, mask.length))
            result =
                request.secondary == 0 ? add(b, result, v) : with_part(b, result, bits, part, v);
    }
    write_unselected(b, result);
}

/* clang-format off */
#define IN_PARTS(name, video)                                                                      \
    {name "2", ANY_TYPE, lower_parts, 2 * VIDEO_COUNT + (video)},                                  \
    {name "4", ANY_TYPE, lower_parts, 4 * VIDEO_COUNT + (video)}
#define ALL_FORMS(name, video) {name, ANY_TYPE, lower_whole, video}, IN_PARTS(name, video)
/* clang-format on */

const struct lowering video_lowerings[] = {
    ALL_FORMS("vadd", ADD),
    ALL_FORMS("vsub", SUBTRACT),
    ALL_FORMS("vabsdiff", DISTANCE),
    ALL_FORMS("vmin", MINIMUM),
    ALL_FORMS("vmax", MAXIMUM),
    ALL_FORMS("vset", SET),
    IN_PARTS("vavrg", AVERAGE),
    {"vshl", ANY_TYPE, lower_whole, SHIFT_LEFT},
    {"vshr", ANY_TYPE, lower_whole, SHIFT_RIGHT},
    {0},
};

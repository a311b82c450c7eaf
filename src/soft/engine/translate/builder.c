/* Values, nodes and failures. */
#include "soft/engine/translate/builder.h"

#include <errno.h>
#include <stdarg.h>

#include "base/array.h"
#include "soft/engine/run/ops.h"

#define MAX_NODES (1 << 24)
#define SHOWN_MAX 160

static uint32_t current_line(const struct builder *b)
{
    return b->instruction ? b->instruction->line : b->symbol->function->line;
}

static int shown(struct ptx_text text)
{
    return (int)min_u64(text.length, SHOWN_MAX);
}

value unsupported(struct builder *b)
{
    if (b->status)
        return 0;
    if (!b->instruction)
        return invalid(b, "a parameter has a type that cannot be passed");
    struct ptx_text mnemonic = b->instruction->mnemonic;
    b->status =
        module_fail(b->translation->error, -ENOTSUP,
                    "PTX line %u: the software device does not support the instruction "
                    "'%.*s' in this form (in %.*s). Build the kernel for an earlier "
                    "architecture (nvcc -arch=compute_80), avoid the instruction, or run "
                    "it on a GPU",
                    current_line(b), shown(mnemonic), mnemonic.start, SHOWN_MAX, b->function->name);
    return 0;
}

value invalid(struct builder *b, const char *format, ...)
{
    if (b->status)
        return 0;
    char reason[EXEC_MESSAGE_MAX / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    struct ptx_text place = b->instruction ? b->instruction->mnemonic : b->symbol->function->name;
    b->status = module_fail(b->translation->error, -EINVAL, "PTX line %u, '%.*s': %s",
                            current_line(b), shown(place), place.start, reason);
    return 0;
}

value no_memory(struct builder *b)
{
    b->status = module_fail_parse(b->translation->error, -ENOMEM, NULL);
    return 0;
}

void *keep(struct builder *b, size_t size)
{
    void *memory = stash_alloc(&b->translation->program->stash, size);
    if (!memory)
        no_memory(b);
    return memory;
}

value new_value(struct builder *b, enum width width)
{
    if (b->status)
        return 0;
    if (ARRAY_RESERVE(b->values, b->value_capacity, b->value_count + 1))
        return no_memory(b);
    b->values[b->value_count] = (struct value_info){.width = width, .temporary = true};
    return b->value_count++;
}

static uint8_t add_mentions(struct builder *b, const value *list, size_t most)
{
    uint8_t count = 0;
    while (count < most && list[count])
        b->mentions[b->mention_count++] = list[count++];
    return count;
}

void emit(struct builder *b, const struct emission *emission)
{
    if (b->node_count == MAX_NODES)
        invalid(b, "the function is too long: it takes more than %d operations", MAX_NODES);
    if (b->status)
        return;
    size_t most = b->mention_count + NODE_MAX_OUTS + NODE_MAX_INS;
    if (ARRAY_RESERVE(b->nodes, b->node_capacity, b->node_count + 1) ||
        ARRAY_RESERVE(b->mentions, b->mention_capacity, most)) {
        no_memory(b);
        return;
    }
    struct node *node = &b->nodes[b->node_count++];
    *node = (struct node){.run = emission->run,
                          .with = emission->with,
                          .mode = emission->mode,
                          .site = b->site,
                          .first = b->mention_count,
                          .flags = emission->flags,
                          .label = emission->label,
                          .labels = emission->labels};
    node->outs = add_mentions(b, emission->outs, NODE_MAX_OUTS);
    node->ins = add_mentions(b, emission->ins, NODE_MAX_INS);
}

bool replace_inputs(struct builder *b, struct node *node, const value *ins, uint8_t count)
{
    size_t end = b->mention_count + node->outs + count;
    if (ARRAY_RESERVE(b->mentions, b->mention_capacity, end))
        return false;
    memcpy(b->mentions + b->mention_count, node_outs(b, node), node->outs * sizeof *ins);
    node->first = b->mention_count;
    node->ins = count;
    memcpy(node_ins(b, node), ins, count * sizeof *ins);
    b->mention_count = end;
    return true;
}

value emit_value(struct builder *b, enum width width, struct emission emission)
{
    emission.outs[0] = new_value(b, width);
    emit(b, &emission);
    return b->status ? 0 : emission.outs[0];
}

value constant(struct builder *b, enum width width, uint64_t bits)
{
    static const enum lane_op splats[] = {LANE_NONE, LANE_splat_predicate, LANE_splat32,
                                          LANE_splat64};
    if (b->status)
        return 0;
    if (width != WIDTH_WIDE)
        bits = width == WIDTH_NARROW ? (uint32_t)bits : bits ? ALL_LANES : 0;
    /* The key is the bits plus one, which leaves out one number. */
    uint64_t key = bits + 1;
    value known = key ? (uintptr_t)map_get(&b->constants[width], key) : b->all_ones;
    if (known)
        return known;
    known = emit_value(b, width,
                       (struct emission){.run = b->translation->kit->ops[splats[width]],
                                         .flags = NODE_PURE | NODE_PROLOGUE,
                                         .with.offset = (int64_t)bits});
    if (!key)
        b->all_ones = known;
    else if (known && map_put(&b->constants[width], key, (void *)(uintptr_t)known))
        return no_memory(b);
    return known;
}

#define WIDTH(type) (sizeof(type) == 8 ? WIDTH_WIDE : WIDTH_NARROW)

/* The widths of the result and of the inputs. */
static const uint8_t shapes[LANE_COUNT][4] = {
#define X(name, D, A, expression) [LANE_##name] = {WIDTH(D), WIDTH(A)},
    LANE_UNARY(X)
#undef X
#define X(name, D, A, B, expression) [LANE_##name] = {WIDTH(D), WIDTH(A), WIDTH(B)},
        LANE_BINARY(X)
#undef X
#define X(name, D, A, B, C, expression) [LANE_##name] = {WIDTH(D), WIDTH(A), WIDTH(B), WIDTH(C)},
            LANE_TERNARY(X)
#undef X
#define X(name, type, bits, condition) [LANE_##name] = {WIDTH_PREDICATE, WIDTH(type), WIDTH(type)},
                LANE_COMPARE(X)
#undef X
#define X(name, D, A, B, C) [LANE_##name] = {WIDTH_##D, WIDTH_##A, WIDTH_##B, WIDTH_##C},
                    LANE_OTHER(X)
#undef X
};

/* Checking the widths here is what keeps every handler inside its registers. */
static void emit_application(struct builder *b, struct application application, value out)
{
    const uint8_t *shape = shapes[application.op];
    struct emission emission = {
        .run = b->translation->kit->ops[application.op],
        .flags = NODE_PURE | NODE_ALL_LANES,
        .mode.bits = application.mode,
        .outs = {out},
    };
    bool fits = application.op != LANE_NONE && width_of(b, out) == shape[0];
    for (int i = 0; i < 3; i++) {
        emission.ins[i] = application.ins[i];
        fits &= width_of(b, application.ins[i]) == shape[i + 1];
    }
    if (!fits)
        unsupported(b);
    if (application.mode && shape[0] != WIDTH_PREDICATE) {
        emission.with.inner = emission.run;
        emission.run = b->translation->kit->rounded;
        emission.mode.bits--;
    }
    emit(b, &emission);
    if (!b->status && emission.run != b->translation->kit->rounded)
        b->nodes[b->node_count - 1].lane_op = application.op;
}

value apply(struct builder *b, struct application application)
{
    value result = new_value(b, shapes[application.op][0]);
    emit_application(b, application, result);
    return b->status ? 0 : result;
}

void assign(struct builder *b, value target, value source)
{
    static const enum lane_op moves[] = {LANE_NONE, LANE_move_predicate, LANE_move32, LANE_move64};
    emit_application(b, (struct application){.op = moves[width_of(b, target)], .ins = {source}},
                     target);
}

uint32_t new_label(struct builder *b)
{
    return b->label_count++;
}

void place_label(struct builder *b, uint32_t label)
{
    EMIT(b, .flags = NODE_LABEL, .label = label);
}

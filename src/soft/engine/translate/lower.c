/* The walk over a body, and the bookkeeping of what has been understood. */
#include "soft/engine/translate/lower.h"

#include <stdlib.h>

#include <errno.h>

#include "base/array.h"

#define MAX_INLINING 64

static const struct lowering *const tables[] = {
    move_lowerings,    integer_lowerings, float_lowerings,   memory_lowerings, compare_lowerings,
    control_lowerings, bit_lowerings,     convert_lowerings, warp_lowerings,   atomic_lowerings,
    matrix_lowerings,  texture_lowerings, video_lowerings,

};

static int untaken(const struct builder *b, const char *word, size_t length, bool whole)
{
    for (uint32_t i = 0; i < b->instruction->modifier_count; i++) {
        struct ptx_text modifier = b->instruction->modifiers[i];
        if (!(b->taken_modifiers >> i & 1) &&
            (whole ? modifier.length == length : modifier.length >= length) &&
            memcmp(modifier.start, word, length) == 0)
            return (int)i;
    }
    return -1;
}

int take_choice(struct builder *b, const char *choices)
{
    int best = -1, earliest = PTX_MAX_MODIFIERS;
    if (b->taken_modifiers + 1 == 1U << b->instruction->modifier_count)
        return -1;
    for (int choice = 0; *choices; choice++) {
        size_t length = strcspn(choices, " ");
        int index = untaken(b, choices, length, true);
        if (index >= 0 && index < earliest) {
            best = choice;
            earliest = index;
        }
        choices += length + (choices[length] == ' ');
    }
    if (best >= 0)
        b->taken_modifiers |= 1U << earliest;
    return best;
}

bool take(struct builder *b, const char *modifier)
{
    return take_choice(b, modifier) == 0;
}

int need_choice(struct builder *b, const char *choices)
{
    int choice = take_choice(b, choices);
    return choice < 0 ? (int)unsupported(b) : choice;
}

bool take_prefixed(struct builder *b, const char *prefix)
{
    bool any = false;
    for (int index; (index = untaken(b, prefix, strlen(prefix), false)) >= 0; any = true)
        b->taken_modifiers |= 1U << index;
    return any;
}

enum ptx_type take_type(struct builder *b, uint32_t index, uint64_t allowed)
{
    b->taken_types |= 1U << index;
    if (index < b->instruction->type_count && is_among(b->instruction->types[index], allowed))
        return b->instruction->types[index];
    unsupported(b);
    return is_among(PTX_B32, allowed) ? PTX_B32 : __builtin_ctzll(allowed);
}

enum ptx_space take_space(struct builder *b)
{
    b->taken_space = true;
    return b->instruction->space == PTX_REG ? unsupported(b) : b->instruction->space;
}

uint32_t take_vector(struct builder *b)
{
    b->taken_vector = true;
    return b->instruction->vector;
}

const struct ptx_operand *take_operand(struct builder *b, uint32_t index)
{
    static const struct ptx_operand none;
    b->taken_operands |= 1U << index;
    if (index < b->instruction->operand_count)
        return &b->instruction->operands[index];
    invalid(b, "operand %u is missing", index + 1);
    return &none;
}

static const struct lowering *lowering_for(const struct ptx_instruction *instruction)
{
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        for (const struct lowering *row = tables[i]; row->opcode; row++)
            if (row->opcode[0] == instruction->opcode.start[0] &&
                is_among(instruction->types[0], row->types) &&
                ptx_text_is(instruction->opcode, row->opcode))
                return row;
    return NULL;
}

static bool modifiers_taken(const struct builder *b)
{
    return (unsigned)__builtin_popcount(b->taken_modifiers) == b->instruction->modifier_count;
}

static bool all_taken(const struct builder *b)
{
    const struct ptx_instruction *instruction = b->instruction;
    return modifiers_taken(b) &&
           (unsigned)__builtin_popcount(b->taken_types) == instruction->type_count &&
           (unsigned)__builtin_popcount(b->taken_operands) == instruction->operand_count &&
           (b->taken_space || instruction->space == PTX_GENERIC) &&
           (b->taken_vector || instruction->vector == 1);
}

static const char *file_of(const struct builder *b, const struct ptx_location *location)
{
    return location->line ? map_get(&b->symbol->unit->files, location->file + UINT64_C(1)) : NULL;
}

static bool is_toolkit_header(const char *path)
{
    return path && strstr(path, "/include/") &&
           (strstr(path, "/cuda") || strstr(path, "/nvidia/") || strstr(path, "/targets/"));
}

/* People want the line that calls atomicAdd, not the one in the toolkit that defines it. */
static const struct ptx_location *users_location(const struct builder *b,
                                                 const struct ptx_location *location)
{
    for (int depth = 0;
         depth < MAX_INLINING && location->inlined_at && is_toolkit_header(file_of(b, location));
         depth++)
        location = location->inlined_at;
    return location;
}

static void begin_instruction(struct builder *b, const struct ptx_instruction *instruction)
{
    struct program *program = b->translation->program;
    b->instruction = instruction;
    b->taken_modifiers = b->taken_types = b->taken_operands = 0;
    b->taken_space = b->taken_vector = false;
    if (ARRAY_RESERVE(program->sites, program->site_capacity, program->site_count + 1)) {
        no_memory(b);
        return;
    }
    const struct ptx_location *location = users_location(b, &instruction->location);
    b->site = program->site_count++;
    program->sites[b->site] = (struct exec_site){b->function->name, file_of(b, location),
                                                 location->line, instruction->line};
}

/* A guard becomes a branch around the instruction, so no handler needs to know of guards. */
static void lower_instruction(struct builder *b, const struct ptx_instruction *instruction)
{
    begin_instruction(b, instruction);
    const struct lowering *lowering = lowering_for(instruction);
    if (!lowering) {
        unsupported(b);
        return;
    }
    uint32_t skip = instruction->guard ? new_label(b) : 0;
    if (instruction->guard) {
        struct ptx_operand guard = *instruction->guard;
        uint32_t flip = guard.negated ? 0 : ALL_LANES;
        guard.negated = false;
        EMIT(b, .run = op_branch, .mode.bits = flip, .label = skip,
             .ins = {read_operand(b, &guard, PTX_PRED)});
    }
    bool was_sound = !b->status;
    lowering->lower(b, lowering->variant);
    /* Operands that look wrong may be right for a form of the instruction that we lack. */
    if (b->status == -EINVAL && was_sound && !modifiers_taken(b))
        b->status = 0;
    if (!all_taken(b))
        unsupported(b);
    if (instruction->guard)
        place_label(b, skip);
}

static void survey_operands(struct builder *b, const struct ptx_operand *operands, uint32_t count,
                            bool *used_labels)
{
    for (const struct ptx_operand *operand = operands; count--; operand++) {
        if (operand->kind == PTX_OPERAND_REGISTER)
            b->register_uses[operand->index]++;
        else if (operand->kind == PTX_OPERAND_LABEL)
            used_labels[operand->index] = true;
        survey_operands(b, operand->items, operand->count, used_labels);
    }
}

static void survey_body(struct builder *b, bool *used_labels)
{
    const struct ptx_body *body = b->body;
    const struct ptx_function *function = b->symbol->function;
    for (size_t i = 0; i < body->instruction_count; i++) {
        const struct ptx_instruction *instruction = &body->instructions[i];
        survey_operands(b, instruction->operands, instruction->operand_count, used_labels);
        survey_operands(b, instruction->guard, instruction->guard != NULL, used_labels);
    }
    for (size_t i = 0; i < body->label_count; i++)
        survey_operands(b, body->labels[i].targets, body->labels[i].targets != NULL, used_labels);
    survey_operands(b, body->formals, function->param_count + function->result_count, used_labels);
    for (size_t i = 0; i < body->register_count; i++) {
        b->registers[i] = new_value(b, width_for(body->registers[i].type));
        b->values[b->registers[i]].temporary = false;
        value upper = body->registers[i].type == PTX_B128 ? new_value(b, WIDTH_WIDE) : 0;
        b->values[upper].temporary = false;
    }
}

static void lower_statements(struct builder *b, const bool *used_labels)
{
    const struct ptx_body *body = b->body;
    b->label_count = body->label_count;
    place_label(b, new_label(b));
    for (uint32_t i = 0; i < b->function->param_count && !b->status; i++)
        if (body->variables[i].space == PTX_REG)
            pass_register(b, &body->formals[i], b->function->formals[i].offset, false);
    for (size_t i = 0, label = 0; i <= body->instruction_count && !b->status; i++) {
        for (; label < body->label_count && body->labels[label].instruction == i; label++)
            if (used_labels[label])
                place_label(b, label);
        if (i < body->instruction_count)
            lower_instruction(b, &body->instructions[i]);
    }
    b->instruction = NULL;
    emit_return(b);
}

void lower_body(struct builder *b)
{
    const struct ptx_body *body = b->body;
    const uint32_t *cluster = b->symbol->function->cluster;
    if ((cluster[0] | cluster[1] | cluster[2]) > 1)
        invalid(b, "the software device has no clusters of blocks. Run the kernel on a GPU");
    b->registers = calloc(body->register_count + 1, sizeof *b->registers);
    b->register_uses = calloc(body->register_count + 1, sizeof *b->register_uses);
    b->variable_bases = calloc(body->variable_count + 1, sizeof *b->variable_bases);
    bool *used_labels = calloc(body->label_count + 1, sizeof *used_labels);
    if (b->registers && b->register_uses && b->variable_bases && used_labels) {
        survey_body(b, used_labels);
        place_variables(b);
        lower_statements(b, used_labels);
    } else {
        no_memory(b);
    }
    free(used_labels);
}

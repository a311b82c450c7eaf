/* The names of types and state spaces. */
#include "cuda/ptx/grammar.h"

static const struct {
    const char *name;
    uint8_t length, bits;
    enum ptx_kind kind;
} types[] = {
#define X(name, spelling, bits, kind) {spelling, sizeof(spelling) - 1, bits, PTX_KIND_##kind},
    PTX_TYPES(X)
#undef X
};

static const char *const spaces[] = {
    [PTX_GENERIC] = "generic", [PTX_GLOBAL] = "global", [PTX_CONST] = "const",
    [PTX_SHARED] = "shared",   [PTX_LOCAL] = "local",   [PTX_PARAM] = "param",
    [PTX_REG] = "reg",
};

unsigned ptx_type_bits(enum ptx_type type)
{
    return types[type].bits;
}

enum ptx_kind ptx_type_kind(enum ptx_type type)
{
    return types[type].kind;
}

const char *ptx_space_name(enum ptx_space space)
{
    return spaces[space];
}

enum ptx_type type_named(struct ptx_text word)
{
    for (size_t type = PTX_PRED; type < ARRAY_SIZE(types); type++)
        if (types[type].length + 1U == word.length && types[type].name[0] == word.start[1] &&
            memcmp(types[type].name, word.start + 1, word.length - 1) == 0)
            return type;
    return PTX_NONE;
}

enum ptx_space space_named(struct ptx_text word)
{
    if (word.length == 0 || word.start[0] != '.')
        return PTX_GENERIC;
    if (ptx_text_is(word, ".shared::cta") || ptx_text_is(word, ".shared::cluster"))
        return PTX_SHARED;
    if (ptx_text_is(word, ".param::entry") || ptx_text_is(word, ".param::func"))
        return PTX_PARAM;
    struct ptx_text name = {word.start + 1, word.length - 1};
    for (size_t space = PTX_GLOBAL; space < ARRAY_SIZE(spaces); space++)
        if (ptx_text_is(name, spaces[space]))
            return space;
    return PTX_GENERIC;
}

uint32_t vector_named(struct ptx_text word)
{
    bool is_vector =
        ptx_text_is(word, ".v2") || ptx_text_is(word, ".v4") || ptx_text_is(word, ".v8");
    return is_vector ? word.start[2] - '0' : 0;
}

bool ptx_has_modifier(const struct ptx_instruction *instruction, const char *modifier)
{
    for (uint32_t i = 0; i < instruction->modifier_count; i++)
        if (ptx_text_is(instruction->modifiers[i], modifier))
            return true;
    return false;
}

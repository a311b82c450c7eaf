/* Names: variables and their addresses, functions, and special registers. */
#include "soft/engine/translate/lower.h"

#define CALL_PARAM_ALIGNMENT 16

/* As in ptxas, an external array that has a size, and that nothing defines, is static. */
static bool is_dynamic(const struct ptx_variable *variable)
{
    return variable->linkage == PTX_EXTERN && !variable->size;
}

static const struct symbol *scoped_symbol(const struct builder *b,
                                          const struct ptx_variable *variable)
{
    return map_get(&b->symbol->unit->scoped, (uintptr_t)variable->name.start);
}

static uint32_t place_variable(struct builder *b, const struct ptx_variable *variable,
                               uint32_t call_params)
{
    if (variable->space == PTX_PARAM)
        return call_params + variable->offset;
    if (variable->space == PTX_SHARED)
        return is_dynamic(variable) ? 0 : allocate_shared(b, variable);
    if (scoped_symbol(b, variable))
        return 0;
    if (variable->space != PTX_LOCAL || variable->initializer.length)
        return invalid(b, "'%.*s' must be declared outside the function", PTX_TEXT(variable->name));
    uint32_t offset = allocate_local(b, variable->size, variable->alignment);
    b->function->declared_local_bytes += variable->size;
    return offset;
}

void place_variables(struct builder *b)
{
    const struct ptx_function *source = b->symbol->function;
    const struct ptx_variable *variables = b->body->variables;
    struct function *function = b->function;
    uint32_t formals = source->param_count + source->result_count;
    function->local_alignment = sizeof(uint32_t);
    if (!b->is_kernel) {
        function->param_count = source->param_count;
        function->result_count = source->result_count;
        function->formals = keep(b, formals * sizeof *function->formals);
    }
    for (uint32_t i = 0; i < formals && !b->status; i++) {
        if (b->is_kernel && variables[i].space == PTX_REG)
            invalid(b, "a kernel's parameters must be .param");
        if (b->is_kernel)
            continue;
        /* A register travels in words, even a small one. */
        uint64_t size = variables[i].size;
        if (variables[i].space == PTX_REG)
            size = max_u64(size, max_u64(b->body->formals[i].count, 1) * sizeof(uint32_t));
        b->variable_bases[i] = allocate_local(b, size, variables[i].alignment);
        function->formals[i] = (struct span){b->variable_bases[i], size};
    }
    uint32_t call_params = 0;
    if (b->body->call_param_bytes)
        call_params = allocate_local(b, b->body->call_param_bytes, CALL_PARAM_ALIGNMENT);
    for (size_t i = formals; i < b->body->variable_count; i++)
        b->variable_bases[i] = place_variable(b, &variables[i], call_params);
}

value special(struct builder *b, enum special which)
{
    bool is_block_index = which >= SPECIAL_BLOCK && which < SPECIAL_MULTIPROCESSOR;
    return emit_value(
        b, which >= SPECIAL_CLOCK ? WIDTH_WIDE : WIDTH_NARROW,
        (struct emission){
            .run = is_block_index ? b->translation->kit->ops[LANE_block_index] : op_special,
            .flags = NODE_ALL_LANES | (which < SPECIAL_FIRST_VARYING ? NODE_PURE : 0) |
                     (which == SPECIAL_LOCAL_BASE ? NODE_PROLOGUE : 0),
            .mode.bits = which,
        });
}

struct address frame_address(struct builder *b, uint32_t offset)
{
    if (!b->local_base)
        b->local_base = special(b, SPECIAL_LOCAL_BASE);
    return (struct address){PTX_LOCAL, b->local_base, offset};
}

/* A block is its own cluster. */
enum {
    ZERO = -1,
    ONE = -2,
    MOST_WARPS = -3
};

static const struct special_name {
    const char *name;
    int which;
    bool has_axes, is_high_word;
} special_names[] = {
    {.name = "%tid", SPECIAL_THREAD, .has_axes = true},
    {.name = "%ntid", SPECIAL_BLOCK_SIZE, .has_axes = true},
    {.name = "%ctaid", SPECIAL_BLOCK, .has_axes = true},
    {.name = "%nctaid", SPECIAL_GRID_SIZE, .has_axes = true},
    {.name = "%laneid", SPECIAL_LANE},
    {.name = "%warpid", SPECIAL_WARP},
    {.name = "%nwarpid", MOST_WARPS},
    {.name = "%lanemask_eq", SPECIAL_LANES_EQUAL},
    {.name = "%lanemask_lt", SPECIAL_LANES_BELOW},
    {.name = "%lanemask_le", SPECIAL_LANES_UP_TO},
    {.name = "%lanemask_gt", SPECIAL_LANES_ABOVE},
    {.name = "%lanemask_ge", SPECIAL_LANES_FROM},
    {.name = "%smid", SPECIAL_MULTIPROCESSOR},
    {.name = "%nsmid", SPECIAL_MULTIPROCESSORS},
    {.name = "%gridid", SPECIAL_LAUNCH},
    {.name = "%envreg1", SPECIAL_WORKSPACE_HIGH},
    {.name = "%envreg2", SPECIAL_WORKSPACE_LOW},
    {.name = "%dynamic_smem_size", SPECIAL_DYNAMIC_SHARED_BYTES},
    {.name = "%total_smem_size", SPECIAL_SHARED_BYTES},
    {.name = "%aggr_smem_size", SPECIAL_SHARED_BYTES},
    {.name = "%reserved_smem_offset_0", SPECIAL_RESERVED_SHARED_OFFSET},
    {.name = "%reserved_smem_offset_1", SPECIAL_RESERVED_SHARED_OFFSET},
    {.name = "%clock", SPECIAL_CLOCK},
    {.name = "%clock64", SPECIAL_CLOCK},
    {.name = "%clock_hi", SPECIAL_CLOCK, .is_high_word = true},
    {.name = "%globaltimer", SPECIAL_TIMER},
    {.name = "%globaltimer_lo", SPECIAL_TIMER},
    {.name = "%globaltimer_hi", SPECIAL_TIMER, .is_high_word = true},
    {.name = "%clusterid", SPECIAL_BLOCK, .has_axes = true},
    {.name = "%nclusterid", SPECIAL_GRID_SIZE, .has_axes = true},
    {.name = "%cluster_ctaid", ZERO, .has_axes = true},
    {.name = "%cluster_nctaid", ONE, .has_axes = true},
    {.name = "%cluster_ctarank", ZERO},
    {.name = "%cluster_nctarank", ONE},
    {.name = "%is_explicit_cluster", ZERO},
    {.name = "%current_graph_exec", ZERO},
};

static value read_special(struct builder *b, struct ptx_text name, enum width width)
{
    struct ptx_text stem = name;
    int axis = name.length > 2 && name.start[name.length - 2] == '.'
                   ? name.start[name.length - 1] - 'x'
                   : -1;
    bool has_axis = axis >= 0 && axis < 3;
    stem.length -= has_axis ? 2 : 0;
    for (size_t i = 0; i < ARRAY_SIZE(special_names); i++) {
        const struct special_name *row = &special_names[i];
        if (row->has_axes != has_axis || !ptx_text_is(stem, row->name))
            continue;
        if (row->which < 0)
            return constant(b, width, row->which == MOST_WARPS ? 64 : row->which == ONE);
        b->translation->program->uses_reserved_shared |=
            row->which == SPECIAL_RESERVED_SHARED_OFFSET;
        value v = special(b, row->which + (has_axis ? axis : 0));
        return resize(b, row->is_high_word ? APPLY(b, LANE_high_word, v) : v, PTX_U32, width);
    }
    /* The driver's other registers, and the performance counters. */
    if (name.length > 3 && (!strncmp(name.start, "%pm", 3) || !strncmp(name.start, "%envreg", 7)))
        return constant(b, width, 0);
    return invalid(b, "'%.*s' is not declared, nor a special register that we have",
                   PTX_TEXT(name));
}

static struct address shared_address(struct builder *b, const struct ptx_variable *variable,
                                     uint32_t offset)
{
    if (!is_dynamic(variable))
        return (struct address){PTX_SHARED, narrow_constant(b, 0), offset};
    uint32_t *alignment = &b->translation->dynamic_shared_alignment;
    *alignment = max_u64(*alignment, variable->alignment);
    return (struct address){PTX_SHARED, special(b, SPECIAL_DYNAMIC_SHARED_OFFSET), 0};
}

/* A module's shared variable takes room only in the kernels that name it. */
static uint32_t shared_offset(struct builder *b, const struct ptx_variable *variable)
{
    struct map *offsets = &b->translation->shared_offsets;
    uintptr_t known = (uintptr_t)map_get(offsets, (uintptr_t)variable);
    if (known || is_dynamic(variable))
        return known - 1;
    uintptr_t offset = allocate_shared(b, variable);
    return map_put(offsets, (uintptr_t)variable, (void *)(offset + 1)) ? no_memory(b) : offset;
}

static struct address own_address(struct builder *b, uint32_t index)
{
    const struct ptx_variable *variable = &b->body->variables[index];
    if (variable->space == PTX_SHARED)
        return shared_address(b, variable, b->variable_bases[index]);
    if (b->is_kernel && index < b->symbol->function->param_count)
        return (struct address){PTX_PARAM, 0, variable->offset};
    return frame_address(b, b->variable_bases[index]);
}

static struct address module_address(struct builder *b, const struct symbol *symbol)
{
    if (symbol->variable && symbol->variable->space == PTX_SHARED)
        return shared_address(b, symbol->variable, shared_offset(b, symbol->variable));
    if (symbol->variable && !symbol_is_in_segment(symbol))
        invalid(
            b, "'%s' is not defined in global memory. Link the module with the PTX that defines it",
            symbol->info.name);
    return (struct address){PTX_GLOBAL, constant(b, WIDTH_WIDE, symbol->info.address), 0};
}

static const struct symbol *symbol_of(const struct builder *b, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_VARIABLE)
        return scoped_symbol(b, &b->body->variables[operand->index]);
    if (operand->kind != PTX_OPERAND_NAME)
        return NULL;
    return module_resolve(b->translation->module, b->symbol->unit, operand->name);
}

/* For a variable, or for a name that has a symbol. A kernel's parameter has no base. */
static struct address name_address(struct builder *b, const struct ptx_operand *operand,
                                   const struct symbol *symbol)
{
    const struct ptx_variable *variable =
        symbol ? symbol->variable : &b->body->variables[operand->index];
    struct address address = symbol ? module_address(b, symbol) : own_address(b, operand->index);
    uint64_t scale = operand->indexed && variable ? ptx_type_bits(variable->type) / 8 : 1;
    address.offset = (int64_t)(address.offset + operand->value * scale);
    return address;
}

value flat_address(struct builder *b, struct address address)
{
    if (!address.base)
        return narrow_constant(b, address.offset);
    if (!address.offset)
        return address.base;
    return add(b, address.base, constant_like(b, address.base, address.offset));
}

value read_name(struct builder *b, const struct ptx_operand *operand, enum width width)
{
    const struct symbol *symbol = symbol_of(b, operand);
    if (operand->kind == PTX_OPERAND_NAME && !symbol)
        return operand->value ? unsupported(b) : read_special(b, operand->name, width);
    return resize(b, flat_address(b, name_address(b, operand, symbol)), PTX_U32, width);
}

uint64_t window_of(enum ptx_space space)
{
    static const uint64_t windows[PTX_REG + 1] = {
        [PTX_SHARED] = SHARED_WINDOW, [PTX_LOCAL] = LOCAL_WINDOW, [PTX_PARAM] = PARAM_WINDOW};
    return windows[space];
}

struct address read_address(struct builder *b, const struct ptx_operand *operand,
                            enum ptx_space space)
{
    if (operand->kind != PTX_OPERAND_ADDRESS || operand->count != 1 || b->status)
        return (struct address){
            .base = invalid(b, "'%.*s' is not an address", PTX_TEXT(operand->source))};
    struct ptx_operand base = operand->items[0];
    const struct symbol *symbol = symbol_of(b, &base);
    if (symbol || base.kind == PTX_OPERAND_VARIABLE)
        return name_address(b, &base, symbol);

    struct address address = {.space = space == PTX_CONST ? PTX_GLOBAL : space};
    if (space == PTX_PARAM && !b->is_kernel)
        address.space = PTX_LOCAL;
    if (base.kind == PTX_OPERAND_REGISTER) {
        address.offset = base.value;
        base.value = 0;
    }
    bool is_narrow = address.space != PTX_GLOBAL && address.space != PTX_GENERIC;
    address.base = read_operand(b, &base, is_narrow ? PTX_U32 : PTX_U64);
    return address;
}

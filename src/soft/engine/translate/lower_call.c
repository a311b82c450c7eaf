/* Calls and returns. Every argument and result passes through the frame's local memory. */
#include "soft/engine/translate/lower.h"

/* What NVIDIA's driver supplies. The letters give each parameter's width: wide or narrow. */
static const struct builtin {
    const char *name;
    op_handler *run;
    const char *params;
    enum width result;
    unsigned service;
} builtins[] = {
    {"vprintf", op_printf, "ww", WIDTH_NARROW, EXEC_SERVICE_PRINTF},
    {"__assertfail", op_assert, "wwnww", WIDTH_NONE, 0},
    {"malloc", op_malloc, "w", WIDTH_WIDE, EXEC_SERVICE_HEAP},
    {"__nv_aligned_device_malloc", op_malloc, "ww", WIDTH_WIDE, EXEC_SERVICE_HEAP},
    {"free", op_free, "w", WIDTH_NONE, EXEC_SERVICE_HEAP},
};

static struct transfer word_transfer(enum width width)
{
    return (struct transfer){
        .element = width == WIDTH_WIDE ? 8 : 4, .count = 1, .unobserved = true};
}

static value load_word(struct builder *b, uint32_t offset, enum width width)
{
    value word;
    emit_load(b, frame_address(b, offset), word_transfer(width), &word);
    return word;
}

static void store_word(struct builder *b, uint32_t offset, value word)
{
    emit_store(b, frame_address(b, offset), word_transfer(width_of(b, word)), &word);
}

/* The type that an operand travels as. A constant takes the most room, and so suits any parameter.
 */
static enum ptx_type passed_type(const struct builder *b, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_REGISTER)
        return b->body->registers[operand->index].type;
    return operand->kind == PTX_OPERAND_F32 ? PTX_F32 : PTX_B64;
}

static uint32_t passed_bytes(const struct builder *b, const struct ptx_operand *operand)
{
    return width_for(passed_type(b, operand)) == WIDTH_WIDE ? 8 : 4;
}

static void pass_scalar(struct builder *b, const struct ptx_operand *operand, uint32_t offset,
                        bool store)
{
    enum ptx_type type = passed_type(b, operand);
    if (type == PTX_B128)
        unsupported(b);
    if (store) {
        value v = read_operand(b, operand, type);
        store_word(b, offset,
                   type == PTX_PRED ? choose(b, v, narrow_constant(b, 1), narrow_constant(b, 0))
                                    : v);
    } else {
        value v = load_word(b, offset, width_for(type) == WIDTH_WIDE ? WIDTH_WIDE : WIDTH_NARROW);
        write_operand(b, operand, type == PTX_PRED ? less(b, narrow_constant(b, 0), v, false) : v,
                      type);
    }
}

void pass_register(struct builder *b, const struct ptx_operand *operand, uint32_t offset,
                   bool store)
{
    if (operand->kind != PTX_OPERAND_VECTOR)
        pass_scalar(b, operand, offset, store);
    for (uint32_t i = 0; i < operand->count; i++)
        pass_scalar(b, &operand->items[i], offset + i * passed_bytes(b, &operand->items[i]), store);
}

void emit_return(struct builder *b)
{
    const struct function *function = b->function;
    for (uint32_t i = 0; i < function->result_count && !b->status; i++) {
        uint32_t index = function->param_count + i;
        if (b->body->variables[index].space == PTX_REG)
            pass_register(b, &b->body->formals[index], function->formals[index].offset, true);
    }
    EMIT(b, .run = b->is_kernel ? op_exit : op_return, .flags = NODE_ENDS);
}

static bool is_param_variable(const struct builder *b, const struct ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_VARIABLE &&
           b->body->variables[operand->index].space == PTX_PARAM &&
           (!b->is_kernel || operand->index >= b->symbol->function->param_count);
}

static struct span place_actual(struct builder *b, const struct ptx_operand *operand,
                                bool is_argument)
{
    if (is_param_variable(b, operand))
        return (struct span){b->variable_bases[operand->index],
                             b->body->variables[operand->index].size};
    uint32_t size = operand->count ? operand->count * passed_bytes(b, operand->items)
                                   : passed_bytes(b, operand);
    struct span span = {allocate_local(b, size, sizeof(uint64_t)), size};
    if (is_argument)
        pass_register(b, operand, span.offset, true);
    return span;
}

static void call_builtin(struct builder *b, const struct symbol *symbol, const struct call *call)
{
    const struct builtin *builtin = builtins;
    while (builtin < builtins + ARRAY_SIZE(builtins) &&
           strcmp(builtin->name, symbol->info.name) != 0)
        builtin++;
    if (builtin == builtins + ARRAY_SIZE(builtins)) {
        invalid(b,
                "'%s' is not defined, and the software device does not supply it. Link the module "
                "with the PTX that defines it",
                symbol->info.name);
        return;
    }
    if (call->param_count != strlen(builtin->params) ||
        call->result_count > (builtin->result != WIDTH_NONE)) {
        invalid(b, "'%s' is called with the wrong signature", builtin->name);
        return;
    }
    b->translation->program->services |= builtin->service;
    struct emission emission = {.run = builtin->run};
    for (uint32_t i = 0; i < call->param_count; i++)
        emission.ins[i] = load_word(b, call->actuals[i].offset,
                                    builtin->params[i] == 'w' ? WIDTH_WIDE : WIDTH_NARROW);
    emission.outs[0] = builtin->result ? new_value(b, builtin->result) : 0;
    emit(b, &emission);
    if (call->result_count)
        store_word(b, call->actuals[call->param_count].offset, emission.outs[0]);
}

static void call_supplied(struct builder *b, const struct symbol *symbol, struct call *call)
{
    const struct exec_supplied *supplied = call->supplied;
    bool fits = call->param_count == strlen(supplied->params) && call->result_count <= 1;
    for (uint32_t i = 0; fits && i < call->param_count; i++)
        fits = call->actuals[i].size >= supplied_bytes(supplied->params[i]);
    if (!fits) {
        invalid(b, "'%s' is called with the wrong signature", symbol->info.name);
        return;
    }
    b->translation->program->calls_supplied = true;
    if (strstr(supplied->name, "LaunchDevice"))
        b->translation->program->services |= EXEC_SERVICE_LAUNCH;
    EMIT(b, .run = op_supplied, .with.data = call);
}

static void emit_call(struct builder *b, const struct ptx_operand *target, struct call *call)
{
    struct emission emission = {.run = op_call, .flags = NODE_WAITS, .with.data = call};
    if (target->kind == PTX_OPERAND_REGISTER) {
        b->translation->calls_indirectly = true;
        emission.ins[0] = read_operand(b, target, PTX_U64);
        emit(b, &emission);
        return;
    }
    const struct exec_module *module = b->translation->module;
    const struct symbol *symbol = target->kind != PTX_OPERAND_NAME
                                      ? NULL
                                      : module_resolve(module, b->symbol->unit, target->name);
    if (!symbol || !symbol->function || symbol->function->is_kernel) {
        invalid(b, "'%.*s' is not a function", PTX_TEXT(target->source));
    } else if (module->supplier && (call->supplied = module->supplier(symbol->info.name))) {
        call_supplied(b, symbol, call);
    } else if (!symbol->defined) {
        call_builtin(b, symbol, call);
    } else {
        call->callee = function_for(b, symbol);
        emit(b, &emission);
    }
}

static const struct ptx_operand *take_list(struct builder *b, uint32_t *next)
{
    static const struct ptx_operand empty;
    bool present = *next < b->instruction->operand_count &&
                   b->instruction->operands[*next].kind == PTX_OPERAND_LIST;
    return present ? take_operand(b, (*next)++) : &empty;
}

void lower_call(struct builder *b, int unused)
{
    take(b, "uni");
    uint32_t next = 0;
    const struct ptx_operand *results = take_list(b, &next);
    const struct ptx_operand *target = take_operand(b, next++);
    const struct ptx_operand *arguments = take_list(b, &next);
    if (target->kind == PTX_OPERAND_REGISTER)
        take_operand(b, next); /* the prototype, or the list of targets */

    struct call *call = keep(b, sizeof *call);
    struct span *actuals = keep(b, (arguments->count + results->count) * sizeof *actuals);
    if (!call || !actuals)
        return;
    *call = (struct call){
        .actuals = actuals, .param_count = arguments->count, .result_count = results->count};
    for (uint32_t i = 0; i < arguments->count; i++)
        actuals[i] = place_actual(b, &arguments->items[i], true);
    for (uint32_t i = 0; i < results->count; i++)
        actuals[arguments->count + i] = place_actual(b, &results->items[i], false);
    emit_call(b, target, call);
    for (uint32_t i = 0; i < results->count; i++)
        if (!is_param_variable(b, &results->items[i]))
            pass_register(b, &results->items[i], actuals[arguments->count + i].offset, false);
}

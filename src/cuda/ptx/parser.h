/* The state of parsing one body, which body.c, scope.c and operand.c share. */
#ifndef KERF_CUDA_PTX_PARSER_H
#define KERF_CUDA_PTX_PARSER_H

#include "cuda/ptx/grammar.h"
#include "cuda/ptx/names.h"

/* What a name stands for, from its declaration to the end of the scope. */
struct binding {
    struct binding *previous; /* in the order of declaration */
    struct ptx_text name;
    unsigned depth;
    enum ptx_operand_kind kind; /* register, variable or label */
    uint32_t index;             /* of the variable or label; for a register, a serial number */
    enum ptx_type type;
    uint32_t vector;
    bool is_range; /* as in %r<10>, whose name is "%r" */
    uint32_t range;
};

struct parser {
    struct ptx_body body; /* first, so that the body's address frees all of this */
    struct stash stash;
    struct lexer lexer;
    size_t instruction_capacity, register_capacity, variable_capacity, label_capacity;
    struct ptx_location location;
    struct map locations; /* a position to the last .loc that named it */
    uint32_t call_param_top;
    bool in_call; /* where parentheses hold a list, not a constant */

    struct names names, ranges, labels;
    struct binding *last_binding;
    uint32_t register_serial;
    struct map used_registers; /* (serial, number) to the index of its first element, plus one */

    struct ptx_operand **unresolved; /* names that may yet prove to be labels */
    size_t unresolved_count, unresolved_capacity;
    struct ptx_operand *stack; /* the items of the lists being read */
    size_t stack_count, stack_capacity;
};

/* Stash memory. NULL after failing the lexer. */
void *parser_copy(struct parser *parser, const void *bytes, size_t size);

void scope_bind(struct parser *parser, struct binding binding);
/* Makes `operand`, which has a name, the register or variable of that name if there is one. */
void scope_resolve(struct parser *parser, struct ptx_operand *operand);
/* Notes a name that may be a label further on. The operand must not move. */
void scope_defer(struct parser *parser, struct ptx_operand *operand);
/* Ends the scope at the lexer's depth, in which `unresolved` grew from `first_unresolved`. */
void scope_close(struct parser *parser, size_t first_unresolved);

struct ptx_operand parse_operand(struct parser *parser);
/* Reads operands between commas, through `closer`, into the items of `list`. */
void parse_operand_list(struct parser *parser, const char *closer, struct ptx_operand *list);

#endif

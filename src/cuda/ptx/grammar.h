/* The pieces of grammar that the module's and the body's parsers share. They fail by the lexer. */
#ifndef KERF_CUDA_PTX_GRAMMAR_H
#define KERF_CUDA_PTX_GRAMMAR_H

#include "cuda/ptx/lexer.h"

/* Each takes a word with its dot. PTX_NONE, PTX_GENERIC or 0 where it is something else. */
enum ptx_type type_named(struct ptx_text word);
enum ptx_space space_named(struct ptx_text word);
uint32_t vector_named(struct ptx_text word);

/* A constant expression. The kind is PTX_OPERAND_INTEGER, PTX_OPERAND_F32 or PTX_OPERAND_F64. */
struct constant {
    enum ptx_operand_kind kind;
    uint64_t bits;
};

struct constant parse_constant(struct lexer *lexer);
int64_t parse_integer(struct lexer *lexer);
/* A plain number that fits 32 bits. */
uint32_t parse_count(struct lexer *lexer);
/* What "+ 4" or "- 4" after a name adds, or 0 where neither follows. */
int64_t parse_offset(struct lexer *lexer);

/* The words before a declaration's names, from the state space on. */
void parse_variable_type(struct lexer *lexer, struct ptx_variable *variable);
/* The dimensions and initializer after a name, for a copy of what parse_variable_type() gave. */
void parse_variable_shape(struct lexer *lexer, struct ptx_variable *variable);

#endif

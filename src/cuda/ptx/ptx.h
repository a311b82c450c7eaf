/*
 * PTX text as a typed form, in two steps. ptx_module_scan() reads what stands outside function
 * bodies, which is cheap. ptx_body_parse() reads one body when somebody needs it.
 *
 * The text may be hostile. It is borrowed, needs no terminator, and must outlive the module, as the
 * module must outlive its bodies. Both are immutable, so any thread may read them. The parser knows
 * the grammar, not the instruction set: any opcode and modifier is accepted.
 */
#ifndef KERF_CUDA_PTX_PTX_H
#define KERF_CUDA_PTX_PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define PTX_MAX_TEXT (UINT32_C(1) << 30)
#define PTX_MAX_PARAM_BYTES 32764
#define PTX_MAX_CALL_BYTES (512 * 1024)
#define PTX_MAX_VARIABLE_BYTES (UINT64_C(1) << 40)
#define PTX_MAX_TYPES 4
#define PTX_MAX_MODIFIERS 16

/* A span of the module's text, not terminated. Print it with "%.*s" and PTX_TEXT(). */
struct ptx_text {
    const char *start;
    uint32_t length;
};

#define PTX_TEXT(text) (int)(text).length, (text).start

static inline bool ptx_text_is(struct ptx_text text, const char *word)
{
    return strlen(word) == text.length && memcmp(text.start, word, text.length) == 0;
}

struct ptx_error {
    uint32_t line;
    char message[256]; /* without the line */
};

/* Name, spelling, bits, kind. */
/* clang-format off */
#define PTX_TYPES(X)                                                                               \
    X(NONE, "", 0, OPAQUE)                                                                         \
    X(PRED, "pred", 1, PREDICATE)                                                                  \
    X(B8, "b8", 8, BITS)                                                                           \
    X(B16, "b16", 16, BITS)                                                                        \
    X(B32, "b32", 32, BITS)                                                                        \
    X(B64, "b64", 64, BITS)                                                                        \
    X(B128, "b128", 128, BITS)                                                                     \
    X(U8, "u8", 8, UNSIGNED)                                                                       \
    X(U16, "u16", 16, UNSIGNED)                                                                    \
    X(U32, "u32", 32, UNSIGNED)                                                                    \
    X(U64, "u64", 64, UNSIGNED)                                                                    \
    X(S8, "s8", 8, SIGNED)                                                                         \
    X(S16, "s16", 16, SIGNED)                                                                      \
    X(S32, "s32", 32, SIGNED)                                                                      \
    X(S64, "s64", 64, SIGNED)                                                                      \
    X(F16, "f16", 16, FLOAT)                                                                       \
    X(BF16, "bf16", 16, FLOAT)                                                                     \
    X(TF32, "tf32", 32, FLOAT)                                                                     \
    X(F32, "f32", 32, FLOAT)                                                                       \
    X(F64, "f64", 64, FLOAT)                                                                       \
    X(E4M3, "e4m3", 8, FLOAT)                                                                      \
    X(E5M2, "e5m2", 8, FLOAT)                                                                      \
    X(F16X2, "f16x2", 32, PAIR)                                                                    \
    X(BF16X2, "bf16x2", 32, PAIR)                                                                  \
    X(F32X2, "f32x2", 64, PAIR)                                                                    \
    X(E4M3X2, "e4m3x2", 16, PAIR)                                                                  \
    X(E5M2X2, "e5m2x2", 16, PAIR)                                                                  \
    X(U16X2, "u16x2", 32, PAIR)                                                                    \
    X(S16X2, "s16x2", 32, PAIR)                                                                    \
    X(B1, "b1", 1, BITS)                                                                           \
    X(U4, "u4", 4, UNSIGNED)                                                                       \
    X(S4, "s4", 4, SIGNED)                                                                         \
    X(TEXREF, "texref", 64, OPAQUE)                                                                \
    X(SAMPLERREF, "samplerref", 64, OPAQUE)                                                        \
    X(SURFREF, "surfref", 64, OPAQUE)
/* clang-format on */

enum ptx_type {
#define X(name, spelling, bits, kind) PTX_##name,
    PTX_TYPES(X)
#undef X
};

enum ptx_kind {
    PTX_KIND_OPAQUE,
    PTX_KIND_PREDICATE,
    PTX_KIND_BITS,
    PTX_KIND_UNSIGNED,
    PTX_KIND_SIGNED,
    PTX_KIND_FLOAT,
    PTX_KIND_PAIR,
};

unsigned ptx_type_bits(enum ptx_type type);
enum ptx_kind ptx_type_kind(enum ptx_type type);

enum ptx_space {
    PTX_GENERIC,
    PTX_GLOBAL,
    PTX_CONST,
    PTX_SHARED,
    PTX_LOCAL,
    PTX_PARAM,
    PTX_REG,
};

const char *ptx_space_name(enum ptx_space space);

enum ptx_linkage {
    PTX_INTERNAL,
    PTX_EXTERN,
    PTX_WEAK, /* also .common */
    PTX_VISIBLE,
};

/* A variable or a parameter. */
struct ptx_variable {
    struct ptx_text name;
    struct ptx_text initializer; /* what follows "=", or empty */
    enum ptx_space space;
    enum ptx_type type;
    enum ptx_linkage linkage;
    bool managed;
    bool scoped;   /* a module's variable that is declared in a function, and named only there */
    uint64_t size; /* bytes; 0 for an unsized array such as dynamic shared memory */
    uint64_t dimensions[4]; /* outermost first; a vector type counts as the last one */
    uint32_t dimension_count;
    uint32_t alignment;
    uint32_t offset; /* of a parameter, in the packed block of its list */
    uint32_t line;
};

struct ptx_function {
    struct ptx_text name;
    struct ptx_text source;     /* from the first directive to the closing brace or semicolon */
    struct ptx_text param_list; /* between the parentheses; start is NULL without them */
    struct ptx_text body;       /* with its braces; empty for a declaration */
    bool is_kernel;
    enum ptx_linkage linkage;
    struct ptx_variable *params, *results;
    uint32_t param_count, result_count;
    uint32_t param_bytes;
    uint32_t max_threads[3], required_threads[3], cluster[3]; /* zeros where not given */
    uint32_t min_blocks, max_registers;
    uint32_t line, body_line;
};

/* A .file directive. */
struct ptx_file {
    uint32_t index;
    struct ptx_text name; /* without the quotes */
};

struct ptx_module {
    struct ptx_text text;
    struct ptx_text header; /* from the start of the text through .address_size */
    uint32_t version;       /* 87 for ".version 8.7" */
    uint32_t target;        /* 80 for "sm_80" */
    char target_suffix;     /* 'a' for "sm_90a", or 0 */
    uint32_t address_bits;
    /* In the order of the text. Declarations are listed too, so a name can appear twice. */
    struct ptx_function *functions;
    struct ptx_variable *variables;
    struct ptx_file *files;
    size_t function_count, variable_count, file_count;
};

/* 0, -ENOMEM, or -EINVAL. Any failure fills `error`. The text ends at its first NUL, if any. */
int ptx_module_scan(const char *text, size_t length, struct ptx_module **module,
                    struct ptx_error *error);
void ptx_module_free(struct ptx_module *module);
/* The name that .file gives to `index`, or an empty text. */
struct ptx_text ptx_module_file(const struct ptx_module *module, uint32_t index);

/* One element of an initializer: `bits`, or the address of `symbol` plus `bits`. */
struct ptx_datum {
    uint64_t offset; /* bytes into the variable; the element always lies inside it */
    uint32_t size;
    uint64_t bits;
    struct ptx_text symbol;
    uint32_t shift; /* of the address, to the right: 8 for "0xFF00(symbol)" */
};

/* Calls `visit` for each element given, and stops with its result if that is not 0. */
int ptx_initializer_walk(const struct ptx_variable *variable,
                         int (*visit)(void *user, const struct ptx_datum *datum), void *user,
                         struct ptx_error *error);

enum ptx_operand_kind {
    PTX_OPERAND_NONE,
    PTX_OPERAND_REGISTER, /* body->registers[index] */
    PTX_OPERAND_VARIABLE, /* body->variables[index] */
    PTX_OPERAND_LABEL,    /* body->labels[index] */
    PTX_OPERAND_NAME,     /* `name`: the module's variable or function, or "%tid.x" and its like */
    PTX_OPERAND_INTEGER,  /* `value` */
    PTX_OPERAND_F32,      /* `value` holds the bits */
    PTX_OPERAND_F64,
    PTX_OPERAND_SINK,    /* _ */
    PTX_OPERAND_ADDRESS, /* [items]: items[0] is the base, with the offset in its `value` */
    PTX_OPERAND_VECTOR,  /* {items}, or a whole vector register */
    PTX_OPERAND_LIST,    /* (items) of a call */
    PTX_OPERAND_PAIR,    /* items[0]|items[1] */
};

struct ptx_operand {
    enum ptx_operand_kind kind;
    bool negated; /* by "!" or "-" */
    bool indexed; /* written "array[N]", so `value` counts elements */
    uint32_t index;
    uint32_t count;
    struct ptx_operand *items;
    int64_t value;            /* for a register, variable or name: what "+N" adds to it */
    struct ptx_text name;     /* of a register, variable, label or name, as written */
    struct ptx_text selector; /* "b0" of "%r1.b0" in a video instruction */
    struct ptx_text source;
};

/* The bits of an integer, f32 or f64 constant where it stands for a value of `type`. */
uint64_t ptx_constant_bits(enum ptx_operand_kind kind, uint64_t bits, enum ptx_type type);

/* From .loc. The line is 0 where there is none. */
struct ptx_location {
    uint32_t file, line, column;
    const struct ptx_location *inlined_at; /* the call that this code stands for, or NULL */
};

struct ptx_instruction {
    struct ptx_text source;    /* from the guard through the semicolon */
    struct ptx_text mnemonic;  /* "ld.global.nc.v2.f32" */
    struct ptx_text opcode;    /* "ld" */
    struct ptx_operand *guard; /* NULL without one */
    enum ptx_space space;      /* the first one named; "shared::cta" is PTX_SHARED */
    uint32_t vector;           /* 2 for .v2; 1 without */
    enum ptx_type types[PTX_MAX_TYPES];
    struct ptx_text *modifiers; /* all that is none of the above, in order, without the dot */
    struct ptx_operand *operands;
    uint32_t type_count, modifier_count, operand_count;
    uint32_t line; /* in the PTX */
    struct ptx_location location;
};

bool ptx_has_modifier(const struct ptx_instruction *instruction, const char *modifier);

struct ptx_register {
    enum ptx_type type;
};

struct ptx_label {
    struct ptx_text name;
    uint32_t instruction;        /* the one that follows; instruction_count at the very end */
    struct ptx_operand *targets; /* the list of a .branchtargets or .calltargets label */
};

struct ptx_body {
    struct ptx_instruction *instructions;
    struct ptx_register *registers; /* those in use; each element of a vector register is one */
    struct ptx_variable *variables; /* the parameters, the results, then those of all scopes */
    struct ptx_label *labels;
    size_t instruction_count, register_count, variable_count, label_count;
    /* The .param variables of its scopes have offsets below this. Sibling scopes overlap. */
    uint32_t call_param_bytes;
    /* For each parameter and result in the .reg space, the register or vector that it is. */
    struct ptx_operand *formals;
};

/* 0, -ENOMEM, or -EINVAL. Any failure fills `error`. */
int ptx_body_parse(const struct ptx_function *function, struct ptx_body **body,
                   struct ptx_error *error);
void ptx_body_free(struct ptx_body *body);

/* These write PTX that parses back to the same form, in one line and with no newline. */
void ptx_print_operand(FILE *out, const struct ptx_operand *operand);
void ptx_print_instruction(FILE *out, const struct ptx_instruction *instruction);

#endif

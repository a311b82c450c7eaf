/* The inside of a module: its sources, and the symbols that link them. */
#ifndef KERF_SOFT_ENGINE_MODULE_H
#define KERF_SOFT_ENGINE_MODULE_H

#include <pthread.h>

#include "base/macros.h"
#include "cuda/ptx/names.h"
#include "soft/engine/program.h"

/* One source. */
struct unit {
    char *text;
    struct ptx_module *ptx;
    struct names symbols; /* those that it defines for itself alone */
    struct map scoped;    /* those inside functions, by where their name stands in the text */
    struct map files;     /* a .file index, plus one, to its name */
};

/* A definition, or a declaration for which there is none. Exactly one of the two is set. */
struct symbol {
    const struct ptx_function *function;
    const struct ptx_variable *variable;
    const struct unit *unit;
    struct exec_variable info; /* for a function, just the name and address */
    struct exec_kernel *kernel;
    bool defined;
};

struct exec_kernel {
    struct exec_signature signature;
    struct exec_module *module;
    const struct symbol *symbol;
    struct program *_Atomic programs[2]; /* plain and observed */
};

struct exec_module {
    struct unit *units;
    size_t unit_count;
    struct names exported; /* those that all sources see */
    struct symbol **symbols, **variables;
    struct exec_kernel **kernels;
    size_t symbol_count, variable_count, kernel_count;
    uint64_t segment_sizes[EXEC_SEGMENT_COUNT], segment_alignments[EXEC_SEGMENT_COUNT];
    uint64_t const_bytes;
    bool placed;
    exec_supplier *supplier;
    struct stash stash;
    pthread_mutex_t translation_lock;
};

/* Whether it is a variable that lies in the module's memory. */
static inline bool symbol_is_in_segment(const struct symbol *symbol)
{
    return symbol->defined && symbol->variable &&
           (symbol->variable->space == PTX_GLOBAL || symbol->variable->space == PTX_CONST);
}

/* What `name` means in `unit`, or NULL. */
struct symbol *module_resolve(const struct exec_module *module, const struct unit *unit,
                              struct ptx_text name);

/* Each fills `error` and returns the status. */
int module_fail(struct exec_error *error, int status, const char *format, ...) PRINTF_LIKE(3);
int module_fail_parse(struct exec_error *error, int status, const struct ptx_error *cause);

/* Assigns offsets to the variables, for exec_module_load(). */
int module_lay_out(struct exec_module *module, struct exec_error *error);

/* Translates the kernel on first use. The program belongs to the module. */
int kernel_program(struct exec_kernel *kernel, bool observed, const struct program **program,
                   struct exec_error *error);

#endif

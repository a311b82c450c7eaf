/*
 * From PTX to a program. Each function is lowered to nodes over unlimited values (lower_*.c),
 * simplified (simplify.c), put in the order that reconvergence needs (order.c), and given slots
 * (assemble.c). The caller holds the module's translation lock.
 */
#ifndef KERF_SOFT_ENGINE_TRANSLATE_TRANSLATE_H
#define KERF_SOFT_ENGINE_TRANSLATE_TRANSLATE_H

#include "soft/engine/program.h"

/* -EINVAL, -ENOTSUP or -ENOMEM; each fills `error` and leaves `program` alone. */
int program_translate(const struct exec_kernel *kernel, bool observed, struct program **program,
                      struct exec_error *error);
void program_free(struct program *program);

#endif

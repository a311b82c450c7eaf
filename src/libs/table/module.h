/*
 * The joint between a worker and the module that holds one table's rows and its hand-written work.
 * The worker opens the module when its client first calls that library.
 */
#ifndef KERF_LIBS_TABLE_MODULE_H
#define KERF_LIBS_TABLE_MODULE_H

#include "base/macros.h"
#include "libs/table/row.h"

#define TABLE_MODULE_FILE "libkerf_requests_%s.so"
#define TABLE_MODULE_SYMBOL "kerf_table_module"

struct table_entry {
    const struct table_row *row;
    /* NULL where the library's own function is meant. */
    void (*work)(void);
};

struct table_module {
    const struct table *table;
    /* Sorted by their rows' ids. */
    const struct table_entry *entries;
    size_t count;
    /* The worker fills these in. Only work that it has called may use them. */
    void *(*symbol)(const struct table_module *module, const char *name);
    bool (*owns)(uint64_t address, uint64_t size);
};

extern EXPORT struct table_module kerf_table_module;

/* A function of the libraries that the worker has opened for this table, or NULL. */
static inline void *library_symbol(const char *name)
{
    return kerf_table_module.symbol(&kerf_table_module, name);
}

#define LIBRARY_FUNCTION(name) ((__typeof__(name) *)library_symbol(#name))

/* Whether all of the range is device memory of the client's. */
static inline bool library_owns(uint64_t address, uint64_t size)
{
    return kerf_table_module.owns(address, size);
}

#endif

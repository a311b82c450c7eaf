#include "remote/worker/library/loading.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/diag.h"
#include "libs/table/module.h"
#include "remote/wire/companions.h"
#include "remote/worker/worker.h"

#define MODULES_MAX 16
#define LIBRARIES_MAX 4

static struct loaded {
    struct table_module *module;
    /* Fixed once they are open, before any work can ask for a symbol. */
    void *libraries[LIBRARIES_MAX];
    bool is_open;
    /* From a row's id. */
    struct map functions;
} loaded[MODULES_MAX];
static _Atomic size_t loaded_count;

static struct loaded *loaded_as(const char *name)
{
    for (size_t i = 0; i < loaded_count; i++)
        if (memcmp(loaded[i].module->table->name, name, TABLE_NAME_SIZE) == 0)
            return &loaded[i];
    return NULL;
}

static void *symbol(const struct table_module *module, const char *name)
{
    const struct loaded *own = loaded_as(module->table->name);
    void *found = NULL;
    for (size_t i = 0; i < module->table->library_count && !found; i++)
        found = dlsym(own->libraries[i], name);
    return found;
}

/* Hand-written work runs paused. */
static bool owns(uint64_t address, uint64_t size)
{
    pthread_mutex_lock(&worker.lock);
    const struct object *memory = objects_cover(&worker.objects, address, size);
    bool is_owned = memory && memory->type != MEMORY_PAGEABLE;
    pthread_mutex_unlock(&worker.lock);
    return is_owned;
}

static struct loaded *load(const char *name)
{
    char text[TABLE_NAME_SIZE + 1] = {0}, file[64], path[PATH_MAX];
    memcpy(text, name, TABLE_NAME_SIZE);
    if (text[strspn(text, "abcdefghijklmnopqrstuvwxyz")] || loaded_count == MODULES_MAX)
        return NULL;
    snprintf(file, sizeof file, TABLE_MODULE_FILE, text);
    void *object = dlopen(companion_find(file, path) ? path : file, RTLD_NOW | RTLD_LOCAL);
    struct table_module *module = object ? dlsym(object, TABLE_MODULE_SYMBOL) : NULL;
    if (!module || memcmp(module->table->name, name, TABLE_NAME_SIZE) != 0 ||
        module->table->library_count > LIBRARIES_MAX)
        return NULL;
    module->symbol = symbol;
    module->owns = owns;
    loaded[loaded_count].module = module;
    return &loaded[loaded_count++];
}

static int compare(const void *id, const void *entry)
{
    uint64_t a = *(const uint64_t *)id, b = ((const struct table_entry *)entry)->row->id;
    return (a > b) - (a < b);
}

CUresult loading_find_row(const char name[TABLE_NAME_SIZE], uint64_t id, struct callee *callee)
{
    const struct loaded *own = loaded_as(name);
    const struct table_module *module = own || (own = load(name)) ? own->module : NULL;
    const struct table_entry *entry =
        module ? bsearch(&id, module->entries, module->count, sizeof *entry, compare) : NULL;
    if (entry) {
        *callee = (struct callee){entry->row, entry->work};
        return CUDA_SUCCESS;
    }
    DIAG_ONCE("the server's kerf does not know a call of the library '%.*s'; upgrade it",
              TABLE_NAME_SIZE, name);
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* Leaves the reason for a failure with dlerror. */
static bool open_version(struct loaded *own, unsigned major)
{
    const struct table *table = own->module->table;
    for (size_t i = 0; i < table->library_count; i++) {
        char file[64];
        snprintf(file, sizeof file, "lib%s.so.%u", table->libraries[i].name, major);
        if (!(own->libraries[i] = dlopen(file, RTLD_LAZY | RTLD_LOCAL)))
            return false;
    }
    return own->is_open = true;
}

/* The client's version is tried twice, so that the message is about that one. */
static bool open_libraries(struct loaded *own, unsigned major)
{
    const struct table_library *first = &own->module->table->libraries[0];
    size_t count = strlen((const char *)first->majors);
    if (!memchr(first->majors, (int)major, count))
        major = first->majors[count - 1];
    bool is_open = open_version(own, major);
    while (!is_open && count)
        is_open = open_version(own, first->majors[--count]);
    if (is_open || open_version(own, major))
        return true;
    diag("the server lacks lib%s.so.%u (%s); install it there, or add its folder to the server's "
         "LD_LIBRARY_PATH",
         first->name, major, dlerror());
    return false;
}

CUresult loading_find_function(unsigned major, struct callee *callee)
{
    const struct table_row *row = callee->row;
    struct loaded *own = loaded_as(row->table->name);
    if (!own->is_open && !open_libraries(own, major))
        return CUDA_ERROR_SHARED_OBJECT_INIT_FAILED;
    if (callee->function)
        return CUDA_SUCCESS;
    void *function = map_get(&own->functions, row->id);
    if (!function && (function = symbol(own->module, row->name)))
        map_put(&own->functions, row->id, function);
    if (!function)
        diag("the server's lib%s has no %s; install a version that has it",
             row->table->libraries[row->library].name, row->name);
    callee->function = (void (*)(void))function;
    return function ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

#include "libs/openblas/openblas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/diag.h"

static void *library;

/*
 * OpenBLAS calls its own routines by their public names. Without RTLD_DEEPBIND those calls would
 * go to any other BLAS that the program holds, such as MKL, which may take 64-bit integers and
 * returns complex numbers in another way. A sanitizer ends a process that uses the flag.
 */
static void load(void)
{
    bool is_sanitized = dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path");
    library = dlopen("libopenblas.so.0", RTLD_NOW | (is_sanitized ? 0 : RTLD_DEEPBIND));
    if (!library)
        diag("linear algebra on the software device needs OpenBLAS: %s; install libopenblas0",
             dlerror());
}

void *openblas_find(const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    void *function = library ? dlsym(library, symbol) : NULL;
    if (library && !function)
        diag("%s; install an OpenBLAS that includes LAPACK, such as libopenblas0", dlerror());
    return function;
}

static void *find_routine(struct openblas_routine *routine, char letter)
{
    bool is_complex = letter == 'c' || letter == 'z';
    _Atomic(void *) *found = &routine->found[2 * is_complex + (letter == 'd' || letter == 'z')];
    if (!*found) {
        const char *slash = strchr(routine->name, '/');
        const char *name = slash && is_complex ? slash + 1 : routine->name;
        char symbol[32];
        snprintf(symbol, sizeof symbol, "%c%.*s_", letter, (int)strcspn(name, "/"), name);
        *found = openblas_find(symbol);
    }
    return *found;
}

#define POINTERS const void *, const void *, const void *, const void *
#define FOUR(first) all[first], all[(first) + 1], all[(first) + 2], all[(first) + 3]

/*
 * Fortran takes the length of each character argument after all the others, and a function never
 * sees arguments beyond its own. So one call, filled up with ones, fits every routine.
 */
bool openblas_call(struct openblas_routine *routine, char letter, const void *const *arguments,
                   size_t count)
{
    void (*function)(POINTERS, POINTERS, POINTERS, POINTERS, POINTERS, POINTERS, POINTERS,
                     POINTERS) = find_routine(routine, letter);
    const void *all[OPENBLAS_ARGUMENTS_MAX + 4];
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        all[i] = (const void *)1;
    memcpy(all, arguments, count * sizeof *all);
    if (function)
        function(FOUR(0), FOUR(4), FOUR(8), FOUR(12), FOUR(16), FOUR(20), FOUR(24), FOUR(28));
    return function;
}

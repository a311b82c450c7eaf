#include "cli/switches.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/libraries.h"
#include "libs/select/nvcc_defaults.h"

/* What an earlier choice has set, by this installation or another, is not the user's. */
static bool is_our_file(const char *path)
{
    static const char *const ends[] = {"/lib/kerf/soft", "/lib/kerf/remote",
                                       "/lib/kerf/triton-ptxas"};
    size_t length = strlen(path);
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
        if (length >= strlen(ends[i]) && strcmp(path + length - strlen(ends[i]), ends[i]) == 0)
            return true;
    return false;
}

static int export_defaults(enum device_kind kind, variable_sink *sink, void *context)
{
    const struct {
        const char *name, *value, *our_file;
    } defaults[] = {
        /* It loads machine code. With line info that keeps the PTX that the software device runs.
         */
        {"PYCUDA_DEFAULT_NVCC_FLAGS", .value = "-lineinfo"},
        /* Triton links against the driver, and looks for its file without asking the loader. */
        {"TRITON_LIBCUDA_PATH", .our_file = kind == DEVICE_SOFT ? "kerf/soft" : "kerf/remote"},
        {"TRITON_PTXAS_BLACKWELL_PATH", .our_file = "kerf/triton-ptxas"},
    };
    int error = 0;
    for (size_t i = 0; i < ARRAY_SIZE(defaults) && !error; i++) {
        char path[PATH_MAX];
        const char *old = getenv(defaults[i].name);
        if (old && !is_our_file(old))
            continue;
        if (kind == DEVICE_NATIVE) {
            error = old ? sink(context, defaults[i].name, NULL) : 0;
            continue;
        }
        if (defaults[i].our_file)
            error = libraries_find(defaults[i].our_file, path);
        if (!error)
            error = sink(context, defaults[i].name, defaults[i].value ? defaults[i].value : path);
    }
    return error;
}

/* Ours go first, since nvcc lets the last flag win. */
static int export_nvcc_flags(bool wanted, variable_sink *sink, void *context)
{
    const char *old = getenv(NVCC_VARIABLE);
    old = old ? old : "";
    const char *ours = strstr(old, NVCC_DEFAULTS);
    if (!wanted && !ours)
        return 0;
    const char *rest = ours ? ours + strlen(NVCC_DEFAULTS) : old;
    int before = ours ? (int)(ours - old) : 0;
    rest += ours && *rest == ' ';

    char *flags;
    if (asprintf(&flags, "%s%s%.*s%s", wanted ? NVCC_DEFAULTS : "",
                 wanted && (before || *rest) ? " " : "", before, old, rest) < 0)
        return -ENOMEM;
    int error = sink(context, NVCC_VARIABLE, *flags ? flags : NULL);
    free(flags);
    return error;
}

int switches_export(enum device_kind kind, variable_sink *sink, void *context)
{
    int error = export_nvcc_flags(kind != DEVICE_NATIVE, sink, context);
    return error ? error : export_defaults(kind, sink, context);
}

#include "cli/switches.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/libraries.h"
#include "libs/select/nvcc_defaults.h"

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
        if (getenv(defaults[i].name))
            continue;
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
    return error || kind == DEVICE_NATIVE ? error : export_defaults(kind, sink, context);
}

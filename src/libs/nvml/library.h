/* What the files of this folder share. Any thread. */
#ifndef KERF_LIBS_NVML_LIBRARY_H
#define KERF_LIBS_NVML_LIBRARY_H

#include <stdlib.h>

/* Each version of a call is defined under its own name. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include "base/macros.h"
#include "libs/nvml/source.h"

/* Reads a device's `figures` for the rest of the caller, or returns the error from it. */
#define READ_FIGURES(device, arguments_are_valid)                                                  \
    READ_FIGURES_AND(false, device, arguments_are_valid)
#define READ_FIGURES_AND(processes, device, arguments_are_valid)                                   \
    __attribute__((cleanup(nvml_forget))) struct nvml_figures figures = {.wants_processes =        \
                                                                             (processes)};         \
    nvmlReturn_t reading = nvml_read(device, &figures);                                            \
    if (reading != NVML_SUCCESS || !(arguments_are_valid))                                         \
    return reading != NVML_SUCCESS ? reading : NVML_ERROR_INVALID_ARGUMENT

nvmlReturn_t nvml_read(nvmlDevice_t device, struct nvml_figures *figures);
nvmlReturn_t nvml_copy_text(const char *text, char *buffer, unsigned size);

static inline void nvml_forget(struct nvml_figures *figures)
{
    free(figures->processes);
}

#endif

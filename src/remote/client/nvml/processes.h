/* A tenant's clients on a server, as NVML's processes. One thread at a time. */
#ifndef KERF_REMOTE_CLIENT_NVML_PROCESSES_H
#define KERF_REMOTE_CLIENT_NVML_PROCESSES_H

#include "libs/nvml/source.h"
#include "remote/wire/session.h"

/* Adds those that use the device of `figures`. 0 or a negative errno. */
int processes_read(const struct session_options *server, struct nvml_figures *figures);

#endif

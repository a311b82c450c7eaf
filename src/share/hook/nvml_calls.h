/* What the hook asks of NVML for itself. A device is named by its 16-byte UUID. Any thread. */
#ifndef KERF_SHARE_HOOK_NVML_CALLS_H
#define KERF_SHARE_HOOK_NVML_CALLS_H

#include <stdbool.h>
#include <stdint.h>

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include "cuda/uuid.h"

/* Loads and starts NVML for good. It takes the loader's lock. False where there is none. */
bool nvml_load(void);

/* Each of these fails until then, and where NVML does not know the device. */

/* What nvidia-smi shows, or -1. */
int nvml_index(const uint8_t *uuid);
/* What all processes hold, or UINT64_MAX. */
uint64_t nvml_used_bytes(const uint8_t *uuid);
/* How busy they keep it, in per cent, or -1. */
int nvml_utilisation(const uint8_t *uuid);

/* A function of that NVML library, past the hook. One that it lacks says so when it is called. */
void *nvml_function(void *library, const char *symbol);
#define NVML_OWN(library, name) ((__typeof__(name) *)nvml_function(library, #name))

/* False where the text is no UUID as NVML writes them. */
bool nvml_read_uuid(const char *text, uint8_t uuid[DEVICE_UUID_SIZE]);

#endif

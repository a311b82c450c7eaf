#include "soft/driver/machine/hardware.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/diag.h"
#include "base/size.h"

#define DEFAULT_MEMORY (8 * GIB)
#define MEMORY_MIN (2 * MIB)
#define MEMORY_MAX (1024 * GIB)

static const struct chip chips[] = {
    {70, 96, 2048, 32},   {75, 64, 1024, 16},   {80, 164, 2048, 32},  {86, 100, 1536, 16},
    {87, 164, 1536, 16},  {89, 100, 1536, 24},  {90, 228, 2048, 32},  {100, 228, 2048, 32},
    {103, 228, 2048, 32}, {110, 228, 1536, 24}, {120, 100, 1536, 24}, {121, 100, 1536, 24},
};

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool read_count(unsigned *count)
{
    const char *text = setting("KERF_SOFT_DEVICES");
    char *end = NULL;
    unsigned long value = text ? strtoul(text, &end, 10) : 1;
    if (text && (*end || !isdigit((unsigned char)*text) || value > HARDWARE_DEVICES_MAX)) {
        diag("KERF_SOFT_DEVICES is '%s'; give a number from 0 to %d", text, HARDWARE_DEVICES_MAX);
        return false;
    }
    *count = value;
    return true;
}

static bool read_memory(uint64_t *memory)
{
    const char *text = setting("KERF_SOFT_MEMORY");
    *memory = DEFAULT_MEMORY;
    if (!text || (size_parse(text, memory) == 0 && *memory >= MEMORY_MIN && *memory <= MEMORY_MAX))
        return true;
    diag("KERF_SOFT_MEMORY is '%s'; give a size from 2M to 1T, such as 512M or 16G", text);
    return false;
}

static bool read_chip(const struct chip **chip)
{
    const char *text = setting("KERF_SOFT_CAPABILITY");
    char known[ARRAY_SIZE(chips) * sizeof " 10.0"] = "";
    for (size_t i = 0; i < ARRAY_SIZE(chips); i++) {
        char dotted[16], plain[16];
        unsigned architecture = chips[i].architecture;
        snprintf(dotted, sizeof dotted, "%u.%u", architecture / 10, architecture % 10);
        snprintf(plain, sizeof plain, "%u", architecture);
        if (text ? strcmp(text, dotted) == 0 || strcmp(text, plain) == 0 : architecture == 80) {
            *chip = &chips[i];
            return true;
        }
        snprintf(known + strlen(known), sizeof known - strlen(known), " %s", dotted);
    }
    diag("KERF_SOFT_CAPABILITY is '%s'; give one of%s", text, known);
    return false;
}

const struct chip *hardware_chip_for(unsigned architecture)
{
    for (size_t i = 0; i < ARRAY_SIZE(chips); i++)
        if (chips[i].architecture >= architecture)
            return &chips[i];
    return NULL;
}

static bool read_strict(bool *strict)
{
    const char *text = setting("KERF_SOFT_STRICT");
    *strict = text && strcmp(text, "1") == 0;
    if (*strict || !text || strcmp(text, "0") == 0)
        return true;
    diag("KERF_SOFT_STRICT is '%s'; give 1 or 0", text);
    return false;
}

bool hardware_read(struct hardware *hardware)
{
    return read_count(&hardware->device_count) && read_memory(&hardware->memory) &&
           read_chip(&hardware->chip) && read_strict(&hardware->strict);
}

bool hardware_uuid(unsigned index, uint8_t uuid[DEVICE_UUID_SIZE])
{
    static const uint8_t pattern[16] = {0x50, 0xf7, 0, 0,   'k', 'e', 'r',
                                        'f',  0x80, 0, 's', 'o', 'f', 't'};
    memcpy(uuid, pattern, sizeof pattern);
    /* The index is in the first group too, since people name a device by a short prefix. */
    uuid[3] = uuid[15] = index;
    return true;
}

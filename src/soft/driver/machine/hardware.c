#include "soft/driver/machine/hardware.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/diag.h"
#include "base/size.h"
#include "cuda/image/needs.h"

#define DEFAULT_MEMORY (8 * GIB)
#define MEMORY_MIN (2 * MIB)
#define MEMORY_MAX (1024 * GIB)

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

static bool read_chip(struct hardware *hardware)
{
    struct chip_choice choice;
    if (hardware->chip && !setting(CHIP_VARIABLE))
        return true;
    if (!needs_choose_chip(&choice))
        return false;
    hardware->chip = choice.chip;
    hardware->is_chip_set = choice.is_set;
    return true;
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
           read_chip(hardware) && read_strict(&hardware->strict);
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

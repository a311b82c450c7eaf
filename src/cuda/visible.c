#include "cuda/visible.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#include "base/diag.h"

/* The word after the one at `list`, or NULL. */
static const char *next_word(const char *list)
{
    const char *comma = strchr(list, ',');
    return comma ? comma + 1 : NULL;
}

/* As in CUDA, what follows the digits is ignored. */
static int index_in(const char *word)
{
    word += strspn(word, " ");
    unsigned long index = *word >= '0' && *word <= '9' ? strtoul(word, NULL, 10) : ULONG_MAX;
    return index <= INT_MAX ? (int)index : -1;
}

/* The device that an index or an unambiguous prefix of a UUID names, or -1. */
static int named_device(const char *word, unsigned count, visible_uuid_source *uuid_of)
{
    int found = index_in(word);
    if (found >= 0)
        return (unsigned)found < count ? found : -1;
    word += strspn(word, " ");
    size_t length = strcspn(word, ", ");
    for (unsigned index = 0; index < count && length > strlen("GPU-"); index++) {
        uint8_t uuid[DEVICE_UUID_SIZE];
        char text[UUID_TEXT_SIZE];
        if (!uuid_of(index, uuid))
            continue;
        uuid_text(uuid, text);
        if (strncasecmp(word, text, length) != 0)
            continue;
        if (found >= 0)
            return -1;
        found = (int)index;
    }
    return found;
}

int visible_devices(const char *list, unsigned count, visible_uuid_source *uuid_of,
                    unsigned *indexes)
{
    unsigned visible = 0;
    for (; !list && visible < count; visible++)
        indexes[visible] = visible;
    for (const char *word = list; word; word = next_word(word)) {
        int index = named_device(word, count, uuid_of);
        if (index < 0)
            break;
        for (unsigned earlier = 0; earlier < visible; earlier++) {
            if (indexes[earlier] == (unsigned)index) {
                diag(VISIBLE_VARIABLE " is '%s', which names a device twice; name each once", list);
                return -EINVAL;
            }
        }
        indexes[visible++] = index;
    }
    return (int)visible;
}

int visible_index(const char *list, int ordinal)
{
    if (!list)
        return ordinal;
    for (; ordinal > 0 && list; ordinal--)
        list = next_word(list);
    return list ? index_in(list) : -1;
}

unsigned visible_word_count(const char *list)
{
    unsigned count = 0;
    for (; list; list = next_word(list))
        count++;
    return count;
}

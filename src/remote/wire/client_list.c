#include "remote/wire/client_list.h"

#include "base/saturate.h"

#define FIXED_SIZE offsetof(struct client_entry, holdings)
#define LENGTH_SIZE 4

_Static_assert(FIXED_SIZE == 432 && sizeof(struct client_holding) == 56,
               "the structures have no padding");

static size_t size_of(const struct client_entry *entry)
{
    return FIXED_SIZE + entry->holding_count * sizeof *entry->holdings;
}

uint8_t *client_list_put(uint8_t *at, const struct client_entry *entry)
{
    wire_put32(at, size_of(entry));
    return mempcpy(at + LENGTH_SIZE, entry, size_of(entry));
}

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

bool client_list_next(struct client_cursor *cursor, struct client_entry *entry)
{
    if (cursor->left < LENGTH_SIZE + FIXED_SIZE)
        return false;
    size_t size = wire_get32(cursor->next);
    const uint8_t *bytes = cursor->next + LENGTH_SIZE;
    memcpy(entry, bytes, FIXED_SIZE);
    if (size > cursor->left - LENGTH_SIZE || entry->holding_count > CLIENT_HOLDINGS_MAX ||
        size < size_of(entry))
        return false;
    memcpy(entry, bytes, size_of(entry));
    TERMINATE(entry->tenant);
    TERMINATE(entry->address);
    TERMINATE(entry->introduction.command);
    for (size_t i = 0; i < entry->holding_count; i++)
        TERMINATE(entry->holdings[i].uuid);
    *cursor = (struct client_cursor){bytes + size, cursor->left - LENGTH_SIZE - size};
    return true;
}

uint64_t client_entry_memory(const struct client_entry *entry)
{
    uint64_t total = 0;
    for (size_t i = 0; i < entry->holding_count; i++)
        total = size_add(total, entry->holdings[i].memory);
    return total;
}

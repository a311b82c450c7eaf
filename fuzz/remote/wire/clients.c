/* A server's list of its clients, and what a client says about itself. */
#include <stdlib.h>

#include "remote/wire/client_list.h"

#define IS_TEXT(field) (strnlen(field, sizeof(field)) < sizeof(field))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct client_entry entry;
    introduction_decode(&entry.introduction, data, size);
    if (!IS_TEXT(entry.introduction.command))
        abort();
    for (struct client_cursor cursor = {data, size}; client_list_next(&cursor, &entry);) {
        if (cursor.next + cursor.left != data + size || !IS_TEXT(entry.tenant) ||
            !IS_TEXT(entry.address) || !IS_TEXT(entry.introduction.command))
            abort();
        client_entry_memory(&entry);
    }
    return 0;
}

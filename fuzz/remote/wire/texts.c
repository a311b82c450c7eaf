/* Key files, addresses and times. */
#include <stdlib.h>

#include "remote/wire/address.h"
#include "remote/wire/key.h"
#include "remote/wire/session.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    if (!text)
        return 0;
    struct key key, back;
    char again[KEY_TEXT_SIZE];
    if (key_parse(text, &key) == 0 && key_format(&key, again) &&
        (key_parse(again, &back) || memcmp(&key, &back, sizeof key) != 0))
        abort();
    address_parse(text, &(struct address){0}, &(struct wire_error){0});
    session_parse_seconds(text, &(uint32_t){0});
    free(text);
    return 0;
}

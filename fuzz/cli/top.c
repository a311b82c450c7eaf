/* A server's answer to kerf top. Whatever is read of it must print as text. */
#include "cli/top.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct top_snapshot snapshot;
    if (!top_read_json(&snapshot, data, size))
        return 0;
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (out) {
        top_print(out, &snapshot, &(struct top_style){.columns = 100});
        top_print_json(out, &snapshot);
        fclose(out);
    }
    for (size_t i = 0; i < length; i++)
        if (((uint8_t)text[i] < ' ' && text[i] != '\n') || text[i] == 0x7f)
            abort();
    free(text);
    top_free(&snapshot);
    return 0;
}

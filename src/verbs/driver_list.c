#include "verbs/driver_list.h"

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"
#include "verbs/warn.h"

#define BLANKS " \t\r\n"

static void take_entry(const char *entry, size_t length, driver_sink *sink, void *context)
{
    char library[PATH_MAX];
    while (length && strchr(BLANKS, entry[length - 1]))
        length--;
    for (; length && strchr(BLANKS, *entry); entry++)
        length--;
    if (!length)
        return;

    /* A relative path would load code from whatever folder the program is in. */
    if (length > sizeof library - sizeof "lib.so" ||
        (*entry != '/' && memchr(entry, '/', length))) {
        verbs_warn("the provider '%.*s' is neither an absolute path nor a name",
                   (int)min_u64(length, 200), entry);
        return;
    }
    snprintf(library, sizeof library, *entry == '/' ? "%.*s" : "lib%.*s.so", (int)length, entry);
    sink(context, library);
}

void driver_list_read_variable(const char *text, driver_sink *sink, void *context)
{
    while (*text) {
        size_t length = strcspn(text, ":;");
        take_entry(text, length, sink, context);
        text += length + (text[length] != '\0');
    }
}

/* False for a line that is neither empty nor a driver's. */
static bool take_line(char *at, driver_sink *sink, void *context)
{
    if (strncmp(at, UTF8_BOM, strlen(UTF8_BOM)) == 0)
        at += strlen(UTF8_BOM);
    at[strcspn(at, "#")] = '\0';
    at += strspn(at, BLANKS);

    size_t key = strcspn(at, BLANKS);
    if (key != strlen("driver") || strncasecmp(at, "driver", key) != 0)
        return !key;
    take_entry(at + key, strlen(at + key), sink, context);
    return true;
}

void driver_list_read_file(FILE *file, const char *path, driver_sink *sink, void *context)
{
    char *text = NULL;
    size_t room = 0;
    unsigned number = 1;
    while (getline(&text, &room, file) > 0) {
        /* A bare CR ends a line too. */
        for (char *rest = text; rest && (rest == text || *rest != '\n'); number++)
            if (!take_line(strsep(&rest, "\r"), sink, context))
                verbs_warn("%s, line %u: expected 'driver NAME'", path, number);
    }
    free(text);
}

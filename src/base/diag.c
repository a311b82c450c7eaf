#include "base/diag.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

__attribute__((weak)) void diag_keep(const char *line, size_t length)
{
}

__attribute__((format(printf, 3, 0))) static void say(bool is_kept, const char *prefix,
                                                      const char *format, va_list arguments)
{
    static const char tail[] = "\\xNN...\n";
    int saved = errno;
    char text[DIAG_LINE_MAX];
    char line[DIAG_LINE_MAX];

    vsnprintf(text, sizeof text, format, arguments);
    size_t length = (size_t)snprintf(line, sizeof line, "%.64s", prefix);
    const unsigned char *next = (const unsigned char *)text;
    for (; *next && length < sizeof line - sizeof tail; next++) {
        if (*next < ' ' || *next == 0x7f)
            length += (size_t)sprintf(line + length, "\\x%02x", *next);
        else
            line[length++] = (char)*next;
    }
    length += (size_t)sprintf(line + length, "%s\n", *next ? "..." : "");

    while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR) {
    }
    if (is_kept)
        diag_keep(line, length);
    errno = saved;
}

void diag_line(const char *prefix, const char *format, va_list arguments)
{
    say(true, prefix, format, arguments);
}

void diag_figures(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(false, DIAG_PREFIX, format, arguments);
    va_end(arguments);
}

void diag(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    diag_line(DIAG_PREFIX, format, arguments);
    va_end(arguments);
}

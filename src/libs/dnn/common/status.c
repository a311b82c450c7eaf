#include "libs/dnn/common/status.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char reason[256];

void status_explain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
}

void status_take(char *message, size_t size)
{
    if (message)
        snprintf(message, size, "%s", reason);
    *reason = '\0';
}

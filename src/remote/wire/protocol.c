#include "remote/wire/protocol.h"

#include <stdarg.h>
#include <stdio.h>

const char *wire_fault_text(int fault)
{
    static const char *const texts[] = {
        [-WIRE_OK] = "no fault",
        [-WIRE_TOO_SHORT] = "a frame is cut short",
        [-WIRE_BAD_MAGIC] = "a frame has the wrong magic number",
        [-WIRE_BAD_VERSION] = "unsupported protocol version",
        [-WIRE_BAD_CHECKSUM] = "a frame has a wrong checksum",
        [-WIRE_TOO_LARGE] = "a frame is too large",
        [-WIRE_UNKNOWN] = "unknown or unexpected message",
        [-WIRE_MALFORMED] = "malformed message",
        [-WIRE_DENIED] = "wrong key or unknown tenant",
        [-WIRE_TLS_MISMATCH] = "only one side has --no-tls",
        [-WIRE_NO_SESSION] = "the session's worker has ended",
        [-WIRE_UNAVAILABLE] = "the server takes no more clients",
    };
    return fault <= 0 && fault > -(int)ARRAY_SIZE(texts) ? texts[-fault] : "unknown fault";
}

int wire_fail(struct wire_error *error, int code, const char *format, ...)
{
    /* Through a copy, so that a message may quote the one that it replaces. */
    struct wire_error made;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    *error = made;
    return code;
}

void wire_make_plain(char *text)
{
    for (; *text; text++)
        if (*text < ' ' || *text > '~')
            *text = '?';
}

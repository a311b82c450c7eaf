#include "share/hook/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/diag.h"
#include "share/hook/state.h"
#include "share/hook/wrap.h"

/* A piece of a line, short enough to return by value. */
struct words {
    char text[96];
};

static PRINTF_LIKE(1) struct words words(const char *format, ...)
{
    struct words result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

static PRINTF_LIKE(1) void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    diag_line("[HOOK] ", format, arguments);
    va_end(arguments);
}

/* Not "%.1f", which would follow the program's locale. */
static struct words tenths(uint64_t count)
{
    return words("%" PRIu64 ".%" PRIu64, count / 10, count % 10);
}

static struct words megabytes(uint64_t bytes)
{
    return tenths(bytes / MIB * 10 + (bytes % MIB * 10 + MIB / 2) / MIB);
}

static struct words total(struct device *device)
{
    return words("total: %s MB", megabytes(tenant_memory(device->budget).used).text);
}

static struct words call_name(const struct wrapped *entry, enum call_kind kind)
{
    const struct runtime_call *call = hook_thread.runtime_call;
    if (!call || call->kind != kind)
        return words("%.*s", (int)strcspn(entry->symbol, "_"), entry->symbol);
    hook_thread.logged = true;
    return words("%.*s", (int)strcspn(call->name, "_"), call->name);
}

void log_allocation(const struct wrapped *entry, enum call_kind kind, struct device *device,
                    uint64_t bytes, int result, uint64_t key)
{
    struct words outcome = result ? words("error %d", result) : words("0x%" PRIx64, key);
    say("%s(%" PRIu64 ") -> %s | %s", call_name(entry, kind).text, bytes, outcome.text,
        total(device).text);
}

void log_refusal(const struct wrapped *entry, enum call_kind kind, struct device *device,
                 uint64_t bytes, enum refuser refuser)
{
    if (hook.log_level == LOG_LEVEL_OFF)
        return;
    struct tenant_memory memory = tenant_memory(device->budget);
    struct words limit =
        memory.limit == UNLIMITED ? words("%s", "") : words(" / %s", megabytes(memory.limit).text);
    say("%s(%" PRIu64 ") DENIED | total: %s%s MB%s", call_name(entry, kind).text, bytes,
        megabytes(memory.used).text, limit.text,
        refuser == REFUSED_BY_DEVICE ? " | the device is full" : "");
}

void log_free(const struct wrapped *entry, enum call_kind kind, struct device *device, uint64_t key,
              uint64_t bytes, int result)
{
    if (!hook.started || hook.log_level != LOG_LEVEL_CALLS)
        return;
    struct words name = call_name(entry, kind);
    if (!device)
        say("%s(0x%" PRIx64 ") -> %d | not counted", name.text, key, result);
    else if (result)
        say("%s(0x%" PRIx64 ") -> error %d | %s", name.text, key, result, total(device).text);
    else
        say("%s(0x%" PRIx64 ") freed %" PRIu64 " | %s", name.text, key, bytes, total(device).text);
}

static void say_launch(const struct wrapped *entry, const struct launch_shape *shape,
                       const char *outcome, double tokens)
{
    const unsigned *grid = shape->grid, *block = shape->block;
    struct words what = words("grid=%u,%u,%u block=%u,%u,%u", grid[0], grid[1], grid[2], block[0],
                              block[1], block[2]);
    if (!grid[0] && !block[0])
        what = words("0x%" PRIxPTR, (uintptr_t)shape->work);
    /* Rounded down, so that a denial never shows a whole token. */
    struct words left =
        tokens < 0 ? words("%s", "") : words(" | tokens=%s", tenths((uint64_t)(tokens * 10)).text);
    say("%s(%s) %s%s", call_name(entry, CALL_LAUNCH).text, what.text, outcome, left.text);
}

void log_launch(const struct wrapped *entry, const struct launch_shape *shape, int result,
                double tokens)
{
    say_launch(entry, shape, words("-> %d", result).text, tokens);
}

void log_denied_launch(const struct wrapped *entry, const struct launch_shape *shape, double tokens)
{
    if (hook.log_level != LOG_LEVEL_OFF)
        say_launch(entry, shape, "DENIED", tokens);
}

void log_runtime_failure(const char *name, int error)
{
    int saved = errno;
    if (hook_join() && hook.log_level == LOG_LEVEL_CALLS)
        say("%.*s -> error %d", (int)strcspn(name, "_"), name, error);
    errno = saved;
}

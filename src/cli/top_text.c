/* The snapshot for people. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/size.h"
#include "cli/top.h"

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define PLAIN ""

/* What a line with a bar needs beside the bar. */
#define BESIDE_BAR 64
#define DURATION_TEXT_MAX 32

struct page {
    FILE *out;
    const struct top_style *style;
    unsigned column;
};

/* The length of the UTF-8 character at `text`, or 0 where it is malformed or a control. */
static size_t printable_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, ' ', 0xa0, 0x800, 0x10000};
    size_t length = *text < 0x80 ? 1 : (size_t)__builtin_clz(~((uint32_t)*text << 24));
    if (length > 4 || (length == 1 && *text >= 0x7f))
        return 0;
    uint32_t code = length == 1 ? *text : *text & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    return code < least[length] || code > 0x10ffff || (code & ~0x7ffU) == 0xd800 ? 0 : length;
}

char *top_printable(const char *text, char shown[TOP_PRINTABLE_MAX])
{
    char *end = shown;
    while (*text && end + 5 <= shown + TOP_PRINTABLE_MAX) {
        size_t length = printable_length((const unsigned char *)text);
        if (length)
            end = mempcpy(end, text, length);
        else
            end += sprintf(end, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
    *end = '\0';
    return shown;
}

/* Writes as much as fits on the line. */
static void PRINTF_LIKE(3) put(struct page *page, const char *look, const char *format, ...)
{
    char text[2 * sizeof(struct problem)], shown[TOP_PRINTABLE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    bool styled = page->style->colour && *look;
    fputs(styled ? look : "", page->out);
    for (const char *next = top_printable(text, shown); *next;) {
        size_t length = printable_length((const unsigned char *)next);
        wchar_t wide;
        int width = mbtowc(&wide, next, length) > 0 ? wcwidth(wide) : 1;
        page->column += width < 0 ? 1 : (unsigned)width;
        if (page->column > page->style->columns)
            break;
        fwrite(next, 1, length, page->out);
        next += length;
    }
    fputs(styled ? "\033[0m" : "", page->out);
}

static void end_line(struct page *page)
{
    fputc('\n', page->out);
    page->column = 0;
}

/* The bar's end is the limit, so its colour warns of reaching that. */
static void put_bar(struct page *page, const char *label, double part, bool limited)
{
    unsigned columns = page->style->columns;
    unsigned width = (unsigned)min_u64(max_u64(columns, BESIDE_BAR + 8) - BESIDE_BAR, 30);
    unsigned filled = part >= 1 ? width : (unsigned)(part * width + 0.5);
    const char *colour = !limited || part < 0.75 ? GREEN : part < 0.95 ? YELLOW : RED;
    if (!filled && part > 0)
        filled = 1;
    put(page, PLAIN, "    %-9s", label);
    for (unsigned cell = 0; cell < width; cell++) {
        if (cell < filled)
            put(page, colour, "%s", page->style->unicode ? "\u2588" : "#");
        else
            put(page, DIM, "%s", page->style->unicode ? "\u2591" : ".");
    }
}

static char *format_duration(uint64_t ns, char text[DURATION_TEXT_MAX])
{
    uint64_t seconds = ns / NS_PER_S;
    if (seconds < 600)
        snprintf(text, DURATION_TEXT_MAX, "%.1f s", (double)ns / (double)NS_PER_S);
    else
        snprintf(text, DURATION_TEXT_MAX, "%" PRIu64 ":%02u:%02u", seconds / 3600,
                 (unsigned)(seconds / 60 % 60), (unsigned)(seconds % 60));
    return text;
}

static void put_denials(struct page *page, uint64_t denials)
{
    put(page, denials ? YELLOW : DIM, "  denied %" PRIu64, denials);
}

static void put_wait(struct page *page, uint64_t ns)
{
    char text[DURATION_TEXT_MAX];
    put(page, ns ? PLAIN : DIM, "  waited %s", format_duration(ns, text));
}

static void put_memory(struct page *page, const struct top_device *device)
{
    char used[SIZE_TEXT_MAX], most[SIZE_TEXT_MAX], peak[SIZE_TEXT_MAX];
    uint64_t scale = max_u64(min_u64(device->memory_limit, device->total), 1);
    put_bar(page, "memory", (double)device->used / (double)scale, true);
    put(page, PLAIN, " %10s / %-10s", size_format(device->used, used),
        device->memory_limit == UNLIMITED ? "no limit" : size_format(device->memory_limit, most));
    put(page, PLAIN, " peak %s", size_format(device->peak, peak));
    put_denials(page, device->denials);
    end_line(page);
}

static void put_residence(struct page *page, const struct top_device *device)
{
    char swapped[SIZE_TEXT_MAX], used[SIZE_TEXT_MAX], fixed[SIZE_TEXT_MAX];
    put_bar(page, "swapped", (double)device->swapped / (double)max_u64(device->used, 1), false);
    put(page, PLAIN, " %10s / %-10s", size_format(device->swapped, swapped),
        size_format(device->used, used));
    put(page, device->fixed ? PLAIN : DIM, " cannot leave %s", size_format(device->fixed, fixed));
    end_line(page);
}

static void put_compute(struct page *page, const struct top_device *device)
{
    char most[32] = "no limit", busy[DURATION_TEXT_MAX];
    bool limited = device->compute_limit != UNLIMITED;
    double percent = limited ? (double)device->compute_limit / SETTING_ONE : 100;
    if (limited)
        snprintf(most, sizeof most, "%g%%", percent);
    put_bar(page, "compute", device->busy * 100 / percent, limited);
    put(page, PLAIN, " %9.0f%% / %-10s busy %s", device->busy * 100, most,
        format_duration(device->busy_ns, busy));
    put_wait(page, device->waited_ns);
    end_line(page);
}

static void put_device(struct page *page, const struct top_device *device)
{
    char size[SIZE_TEXT_MAX], busy[DURATION_TEXT_MAX];
    if (device->index >= 0)
        put(page, PLAIN, "  device %d", device->index);
    else
        put(page, PLAIN, "  device");
    put(page, DIM, "  %s  %s", device->uuid, size_format(device->total, size));
    end_line(page);
    put_memory(page, device);
    if (device->swapped != UNLIMITED)
        put_residence(page, device);
    put_compute(page, device);
    for (size_t i = 0; i < device->process_count; i++) {
        const struct top_process *process = &device->processes[i];
        put(page, PLAIN, "    pid %-8d %-16s %10s  busy %s", process->pid, process->command,
            size_format(process->memory, size), format_duration(process->busy_ns, busy));
        if (process->client)
            put(page, DIM, "  client %" PRIu64, process->client);
        end_line(page);
    }
}

static void put_tenant(struct page *page, const struct top_tenant *tenant)
{
    put(page, BOLD, "%s", tenant->name);
    put(page, DIM, "  %s%s%s", tenant->user, tenant->enclosing[0] ? ", inside " : "",
        tenant->enclosing);
    for (int id = 0; id < SETTINGS_AMOUNTS; id++) {
        char text[SETTING_TEXT_MAX];
        if (settings_format(&tenant->settings, id, text) && strcmp(text, "0") != 0)
            put(page, PLAIN, "  %s %s", setting_table[id].name, text);
    }
    end_line(page);
    if (tenant->state != TOP_FIXED) {
        char idle[DURATION_TEXT_MAX], moving[DURATION_TEXT_MAX];
        put(page, tenant->state == TOP_RUNNING ? PLAIN : YELLOW, "  swap      %s",
            top_state_names[tenant->state]);
        put(page, PLAIN, "  idle %s  moved for %s", format_duration(tenant->idle_ns, idle),
            format_duration(tenant->moving_ns, moving));
        end_line(page);
    }
    if (tenant->tokens >= 0) {
        put(page, PLAIN, "  launches  %.1f tokens left", tenant->tokens);
        put_denials(page, tenant->launch_denials);
        put_wait(page, tenant->launch_waited_ns);
        end_line(page);
    }
    if (!tenant->device_count) {
        put(page, DIM, "  has not used a device yet");
        end_line(page);
    }
    for (size_t i = 0; i < tenant->device_count; i++)
        put_device(page, &tenant->devices[i]);
}

void top_print(FILE *out, const struct top_snapshot *snapshot, const struct top_style *style)
{
    struct page page = {out, style, 0};
    if (!snapshot->tenant_count && !snapshot->is_unknown) {
        put(&page, PLAIN, "No tenant is running. `kerf run --memory 4G -- PROGRAM` starts one.");
        end_line(&page);
    }
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        if (i)
            end_line(&page);
        put_tenant(&page, &snapshot->tenants[i]);
    }
    for (size_t i = 0; i < snapshot->problem_count; i++) {
        put(&page, RED, "%s", snapshot->problems[i].text);
        end_line(&page);
    }
}

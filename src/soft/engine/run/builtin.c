/* printf, assert, malloc and free. */
#include <inttypes.h>
#include <stdlib.h>

#include "soft/engine/run/access.h"
#include "soft/engine/run/doubts.h"
#include "soft/engine/run/ops.h"

/* Bounds on what one call can make the host do. */
#define MAX_STRING (64 * KIB)
#define MAX_FIELD 4096
#define MAX_OUTPUT MIB

/* One thread's call. */
struct printer {
    struct warp *warp;
    uint32_t lane;
    const struct op *op;
    uint64_t arguments;
    uint32_t argument_count;
    bool failed;
    uint64_t bad_address;
    FILE *out;
    char *text;
    size_t length;
};

static void fetch(struct printer *printer, uint64_t address, void *bytes, size_t size)
{
    if (printer->failed || access_peek(printer->warp, printer->lane, address, bytes, size))
        return;
    printer->failed = true;
    printer->bad_address = address;
}

/* The caller frees it. NULL where memory runs out. */
static char *fetch_string(struct printer *printer, uint64_t address, size_t most)
{
    size_t length = 0;
    for (char c = 1; length < most; length++) {
        fetch(printer, address + length, &c, 1);
        if (!c || printer->failed)
            break;
    }
    char *string = calloc(length + 1, 1);
    if (string)
        fetch(printer, address, string, length);
    return string;
}

static uint64_t next_argument(struct printer *printer, size_t size)
{
    uint64_t value = 0;
    printer->arguments = align_up(printer->arguments, size);
    fetch(printer, printer->arguments, &value, size);
    if (printer->warp->block->doubts)
        doubts_use_memory(printer->op, printer->warp, printer->lane, printer->arguments, size);
    printer->arguments += size;
    printer->argument_count++;
    return value;
}

static int read_field(struct printer *printer, const char **format)
{
    long value;
    if (**format == '*') {
        (*format)++;
        value = (int32_t)next_argument(printer, sizeof(int32_t));
    } else {
        size_t digits = strspn(*format, "0123456789");
        value = digits ? strtol(*format, NULL, 10) : 0;
        *format += digits;
    }
    return value > MAX_FIELD ? MAX_FIELD : value < -MAX_FIELD ? -MAX_FIELD : (int)value;
}

struct conversion {
    char flags[8];
    int width, precision;
    size_t integer_bytes;
    char letter;
};

static const char *read_conversion(struct printer *printer, const char *format,
                                   struct conversion *conversion)
{
    size_t flags = strspn(format, "-+ #0");
    memcpy(conversion->flags, format, min_u64(flags, sizeof conversion->flags - 1));
    format += flags;
    conversion->width = read_field(printer, &format);
    conversion->precision = -1;
    if (*format == '.') {
        format++;
        conversion->precision = read_field(printer, &format);
    }
    size_t letters = strspn(format, "hlLzjt");
    conversion->integer_bytes = !letters ? 4 : *format != 'h' ? 8 : letters == 1 ? 2 : 1;
    format += letters;
    conversion->letter = *format;
    return format + (*format != '\0');
}

static long long integer_argument(struct printer *printer, const struct conversion *conversion)
{
    unsigned spare = 64 - 8 * conversion->integer_bytes;
    uint64_t value = next_argument(printer, max_u64(conversion->integer_bytes, 4)) << spare;
    return strchr("di", conversion->letter) ? (int64_t)value >> spare : (int64_t)(value >> spare);
}

/* The kernel's text never reaches the host's printf: this builds a format from the parts it knows.
 */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static bool convert(struct printer *printer, const struct conversion *conversion)
{
    char letter = conversion->letter, format[24];
    if (!letter || !strchr("diouxXcpsaAeEfFgG", letter))
        return false;
    bool is_integer = strchr("diouxX", letter);
    int width = conversion->width, precision = conversion->precision;
    snprintf(format, sizeof format, "%%%s*.*%s%c", conversion->flags, is_integer ? "ll" : "",
             letter);
    if (is_integer) {
        fprintf(printer->out, format, width, precision, integer_argument(printer, conversion));
        return true;
    }
    union {
        uint64_t bits;
        double real;
        void *pointer;
    } value = {next_argument(printer, letter == 'c' ? 4 : 8)};
    if (letter == 'c') {
        fprintf(printer->out, format, width, precision, (int)value.bits);
    } else if (letter == 'p') {
        fprintf(printer->out, format, width, precision, value.pointer);
    } else if (letter == 's') {
        size_t most = precision < 0 ? MAX_STRING : (size_t)precision;
        char *string = value.bits ? fetch_string(printer, value.bits, most) : NULL;
        fprintf(printer->out, format, width, precision, string ? string : "(null)");
        free(string);
    } else {
        fprintf(printer->out, format, width, precision, value.real);
    }
    return true;
}

static void format_text(struct printer *printer, const char *format)
{
    while (*format && !printer->failed && ftell(printer->out) < (long)MAX_OUTPUT) {
        const char *start = format;
        struct conversion conversion = {0};
        if (*format != '%')
            format += strcspn(format, "%");
        else
            format = read_conversion(printer, format + 1, &conversion);
        if (conversion.letter == '%')
            fputc('%', printer->out);
        else if (!convert(printer, &conversion))
            fwrite(start, 1, format - start, printer->out);
    }
}

/* Hands the text on. False after a fault. */
static bool finish(struct printer *printer, const struct op *op, enum exec_output output)
{
    const struct exec_launch *launch = printer->warp->block->run->launch;
    bool complete = printer->out && fclose(printer->out) == 0;
    if (complete && !printer->failed && launch->print)
        launch->print(launch->user, output, printer->text, printer->length);
    free(printer->text);
    /* Output is slow, and the launch must still end promptly when it is aborted. */
    warp_hurry(printer->warp);
    if (!printer->failed)
        return true;
    return warp_fault(printer->warp, EXEC_ILLEGAL_ADDRESS,
                      (struct fault_place){op, printer->lane, printer->bad_address},
                      "printf or assert was given 0x%" PRIx64 ", which is not device memory",
                      printer->bad_address);
}

OP_HANDLER(op_printf)
{
    for_each_lane (lane, warp->active) {
        struct printer printer = {warp, lane, op, .arguments = op_input(op, regs, 1, lane)};
        uint64_t address = op_input(op, regs, 0, lane);
        char *format = address ? fetch_string(&printer, address, MAX_STRING) : NULL;
        printer.out = format ? open_memstream(&printer.text, &printer.length) : NULL;
        if (printer.out)
            format_text(&printer, format);
        slot_write(regs, op->slots[0], lane, printer.out ? printer.argument_count : UINT32_MAX);
        free(format);
        if (!finish(&printer, op, EXEC_STDOUT))
            return NULL;
    }
    return op + 1;
}

OP_HANDLER(op_assert)
{
    enum {
        CONDITION,
        FILE_NAME,
        LINE,
        FUNCTION,
        INPUTS
    };
    const uint32_t *block = warp->block->index;
    for_each_lane (lane, warp->active) {
        struct printer printer = {.warp = warp, .lane = lane};
        char *texts[INPUTS] = {0};
        for (int i = 0; i < INPUTS; i++)
            if (i != LINE)
                texts[i] = fetch_string(&printer, op_input(op, regs, i, lane),
                                        op_input(op, regs, i, lane) ? MAX_STRING : 0);
        uint32_t thread[3];
        thread_index(warp, lane, thread);
        if (texts[CONDITION] && texts[FILE_NAME] && texts[FUNCTION])
            printer.out = open_memstream(&printer.text, &printer.length);
        if (printer.out)
            fprintf(printer.out,
                    "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
                    texts[FILE_NAME], (uint32_t)op_input(op, regs, LINE, lane), texts[FUNCTION],
                    block[0], block[1], block[2], thread[0], thread[1], thread[2],
                    texts[CONDITION]);
        for (int i = 0; i < INPUTS; i++)
            free(texts[i]);
        if (!finish(&printer, op, EXEC_STDERR))
            return NULL;
    }
    return warp_fault(warp, EXEC_ASSERT, (struct fault_place){op, first_lane(warp->active), 0},
                      "an assertion failed");
}

OP_HANDLER(op_malloc)
{
    struct exec_space *space = warp->block->run->launch->space;
    for_each_lane (lane, warp->active) {
        uint64_t size = op_input(op, regs, 0, lane);
        uint64_t alignment = op->ins > 1 ? op_input(op, regs, 1, lane) : KERNEL_HEAP_ALIGNMENT;
        bool is_power_of_two = alignment && !(alignment & (alignment - 1));
        slot_write(regs, op->slots[0], lane,
                   is_power_of_two ? kernel_heap_allocate(space, size, alignment) : 0);
    }
    return op + 1;
}

OP_HANDLER(op_free)
{
    for_each_lane (lane, warp->active) {
        uint64_t address = op_input(op, regs, 0, lane);
        if (address && !kernel_heap_free(warp->block->run->launch->space, address))
            return warp_fault(warp, EXEC_ILLEGAL_ADDRESS, (struct fault_place){op, lane, address},
                              "free was given 0x%" PRIx64 ", which is no live block from malloc",
                              address);
    }
    return op + 1;
}

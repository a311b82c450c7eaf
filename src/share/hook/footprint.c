/*
 * The driver has no call that lists a module's variables, so they are read from the image: from a
 * cubin's section table, or from the declarations in PTX.
 */
#include "share/hook/footprint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/diag.h"
#include "base/saturate.h"
#include "cuda/image/elf.h"
#include "cuda/image/fatbin.h"

struct scanner {
    const char *at, *end;
    const char *token; /* a word with its dots, a string, or one other character */
    size_t length;     /* 0 at the end */
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word_part(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || is_digit(c) || c == '.' || c == '_' ||
           c == '$' || c == '%';
}

static void skip_past(struct scanner *scanner, const char *ending)
{
    size_t length = strlen(ending);
    const char *found = memmem(scanner->at, (size_t)(scanner->end - scanner->at), ending, length);
    scanner->at = found ? found + length : scanner->end;
}

static void skip_blanks_and_comments(struct scanner *scanner)
{
    while (scanner->at < scanner->end) {
        const char *at = scanner->at;
        if (at[0] == '/' && scanner->end - at > 1 && (at[1] == '/' || at[1] == '*')) {
            scanner->at += 2;
            skip_past(scanner, at[1] == '/' ? "\n" : "*/");
        } else if ((unsigned char)at[0] <= ' ') {
            scanner->at++;
        } else {
            return;
        }
    }
}

static bool advance(struct scanner *scanner)
{
    skip_blanks_and_comments(scanner);
    scanner->token = scanner->at;
    while (scanner->at < scanner->end && is_word_part(*scanner->at))
        scanner->at++;
    if (scanner->at == scanner->token && scanner->at < scanner->end && *scanner->at++ == '"')
        skip_past(scanner, "\"");
    scanner->length = (size_t)(scanner->at - scanner->token);
    return scanner->length > 0;
}

static bool token_is(const struct scanner *scanner, const char *text)
{
    return scanner->length == strlen(text) && !memcmp(scanner->token, text, scanner->length);
}

/* The number that the token holds from `offset` on, in C's notation. */
static uint64_t token_number(const struct scanner *scanner, size_t offset)
{
    char digits[32] = "";
    memcpy(digits, scanner->token + offset, min_u64(scanner->length - offset, sizeof digits - 1));
    return strtoull(digits, NULL, 0);
}

/* What a qualifier such as .b8, .f16x2 or .v4 multiplies a size in bytes by. */
static uint64_t qualifier_factor(const struct scanner *scanner)
{
    const char *token = scanner->token;
    if (scanner->length < 3 || !is_digit(token[2]))
        return 1;
    uint64_t number = token_number(scanner, 2);
    if (token[1] == 'v')
        return number;
    return number / 8 * (token[scanner->length - 2] == 'x' ? 2 : 1);
}

/*
 * One name with its dimensions and initial values, up to a comma or the semicolon. Returns its
 * number of elements. The compiler's string literals, named with a $, count as code.
 */
static uint64_t scan_variable(struct scanner *scanner)
{
    uint64_t elements = scanner->token[0] != '$', values = 1;
    bool sized_by_values = false;
    size_t braces = 0;
    while (advance(scanner) && !token_is(scanner, ";") && (braces || !token_is(scanner, ","))) {
        char first = scanner->token[0];
        braces += (first == '{') - (first == '}' && braces);
        values += first == ',';
        if ((first != '[' && first != '<') || braces || !advance(scanner))
            continue;
        if (token_is(scanner, "]"))
            sized_by_values = true;
        else
            elements = size_multiply(elements, token_number(scanner, 0));
    }
    return sized_by_values && elements ? max_u64(elements, values) : elements;
}

/* What follows .global or .const. */
static uint64_t scan_declaration(struct scanner *scanner)
{
    uint64_t element_bytes = 1;
    while (advance(scanner) && (is_digit(scanner->token[0]) || strchr(".()", scanner->token[0])))
        if (scanner->token[0] == '.')
            element_bytes = size_multiply(element_bytes, qualifier_factor(scanner));

    uint64_t elements = 0;
    while (scanner->length && !token_is(scanner, ";")) {
        elements = size_add(elements, scan_variable(scanner));
        if (token_is(scanner, ","))
            advance(scanner);
    }
    return size_multiply(elements, element_bytes);
}

static uint64_t ptx_variables(struct image image)
{
    const char *text = (const char *)image.bytes;
    struct scanner scanner = {.at = text, .end = text + image.size};
    uint64_t bytes = 0;
    bool only_mentioned = false; /* defined elsewhere, or the space of a pointer parameter */
    while (advance(&scanner)) {
        if (scanner.token[0] != '.') {
            only_mentioned = false;
            continue;
        }
        if (!only_mentioned && (token_is(&scanner, ".global") || token_is(&scanner, ".const")))
            bytes = size_add(bytes, scan_declaration(&scanner));
        only_mentioned = token_is(&scanner, ".extern") || token_is(&scanner, ".ptr");
    }
    return bytes;
}

static uint64_t cubin_variables(struct image image)
{
    /* Of the constant banks, the third is the program's; the others are the compiler's. */
    static const char *const names[] = {".nv.global", ".nv.global.init", ".nv.constant3"};
    struct elf_file file;
    struct elf_section section;
    struct image_error error;
    uint64_t bytes = 0;
    if (elf_open(image, &file, &error))
        return 0;
    for (size_t index = 0; index < ARRAY_SIZE(names); index++)
        if (elf_find_section(&file, names[index], &section))
            bytes = size_add(bytes, section.header.sh_size);
    return bytes;
}

static struct footprint plain_footprint(struct image image, bool is_cubin)
{
    return (struct footprint){is_cubin ? cubin_variables(image) : ptx_variables(image), image.size};
}

/* Each entry holds the same variables, so the one that is quickest to unpack is read. */
static struct footprint fatbin_footprint(struct image image)
{
    struct image entries;
    struct image_error error;
    struct fatbin_entry entry, smallest = {.unpacked_size = UINT64_MAX};
    if (fatbin_entries(image, &entries, &error))
        return (struct footprint){0};
    while (fatbin_next_entry(&entries, &entry, &error) > 0)
        if ((entry.kind == FATBIN_PTX || entry.kind == FATBIN_ELF) &&
            entry.unpacked_size < smallest.unpacked_size)
            smallest = entry;

    char *bytes;
    int status = smallest.kind ? fatbin_unpack(&smallest, &bytes, &error) : -EINVAL;
    if (status == -ELIBACC)
        DIAG_ONCE("the variables of modules are not counted: %s", error.text);
    if (status)
        return (struct footprint){0};
    struct image unpacked = {(const uint8_t *)bytes, smallest.unpacked_size};
    struct footprint footprint = plain_footprint(unpacked, smallest.kind == FATBIN_ELF);
    free(bytes);
    return footprint;
}

struct footprint footprint_of(struct image image)
{
    enum image_kind kind = image_kind(image);
    if (kind == IMAGE_UNKNOWN)
        return (struct footprint){0};
    return kind == IMAGE_FATBIN ? fatbin_footprint(image)
                                : plain_footprint(image, kind == IMAGE_ELF);
}

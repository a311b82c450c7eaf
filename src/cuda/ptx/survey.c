#include "cuda/ptx/survey.h"

#include <stdlib.h>
#include <string.h>

#include "base/saturate.h"
#include "cuda/ptx/lexer.h"

static uint64_t number_in(struct ptx_text text, size_t offset)
{
    char digits[32] = "";
    memcpy(digits, text.start + offset, min_u64(text.length - offset, sizeof digits - 1));
    return strtoull(digits, NULL, 0);
}

/* What a qualifier such as .b8, .f16x2 or .v4 multiplies a size in bytes by. */
static uint64_t qualifier_factor(struct ptx_text word)
{
    if (word.length < 3 || word.start[2] < '0' || word.start[2] > '9')
        return 1;
    uint64_t number = number_in(word, 2);
    if (word.start[1] == 'v')
        return number;
    return number / 8 * (word.start[word.length - 2] == 'x' ? 2 : 1);
}

static bool at_end_of_statement(const struct lexer *lexer)
{
    return lexer->kind == TOKEN_END || lexer_at(lexer, ";");
}

/*
 * One name with its dimensions and initial values, up to a comma or the semicolon. Returns its
 * number of elements. The compiler's string literals, named with a $, count as code.
 */
static uint64_t scan_variable(struct lexer *lexer)
{
    uint64_t elements = *lexer_take(lexer).start != '$', values = 1;
    bool sized_by_values = false;
    size_t braces = 0;
    while (!at_end_of_statement(lexer) && (braces || !lexer_at(lexer, ","))) {
        char first = *lexer_take(lexer).start;
        braces += (first == '{') - (first == '}' && braces);
        values += first == ',';
        if ((first != '[' && first != '<') || braces)
            continue;
        if (lexer_at(lexer, "]"))
            sized_by_values = true;
        else
            elements = size_multiply(elements, number_in(lexer->text, 0));
    }
    return sized_by_values && elements ? max_u64(elements, values) : elements;
}

/* What follows .global or .const. */
static uint64_t scan_declaration(struct lexer *lexer)
{
    uint64_t element_bytes = 1, elements = 0;
    for (; !at_end_of_statement(lexer) && lexer->kind != TOKEN_NAME; lexer_take(lexer))
        if (lexer->kind == TOKEN_DOTTED)
            element_bytes = size_multiply(element_bytes, qualifier_factor(lexer->text));
    while (!at_end_of_statement(lexer)) {
        elements = size_add(elements, scan_variable(lexer));
        lexer_accept(lexer, ",");
    }
    return size_multiply(elements, element_bytes);
}

uint64_t ptx_variable_bytes(const char *text, size_t size)
{
    struct ptx_error error;
    struct lexer lexer;
    lexer_start_leniently(&lexer, (struct ptx_text){text, min_u64(size, UINT32_MAX)}, &error);
    uint64_t bytes = 0;
    /* The next state space is that of an instruction, a pointer or a name defined elsewhere. */
    bool only_mentioned = false;
    while (lexer.kind != TOKEN_END) {
        enum token_kind kind = lexer.kind;
        struct ptx_text word = lexer_take(&lexer);
        bool is_joined = lexer.text.start == lexer.previous_end;
        if (kind != TOKEN_DOTTED) {
            only_mentioned = kind == TOKEN_NAME && is_joined;
        } else if (!only_mentioned &&
                   (ptx_text_is(word, ".global") || ptx_text_is(word, ".const"))) {
            bytes = size_add(bytes, scan_declaration(&lexer));
        } else {
            only_mentioned = (only_mentioned && is_joined) || ptx_text_is(word, ".extern") ||
                             ptx_text_is(word, ".ptr");
        }
    }
    return bytes;
}

/* The next .version that is the first word of its line, at or after `from`; or NULL. */
static const char *next_version(const char *text, const char *from)
{
    for (const char *found; (found = strstr(from, ".version")); from = found + 1) {
        const char *line = found;
        while (line > text && (line[-1] == ' ' || line[-1] == '\t'))
            line--;
        if (line == text || line[-1] == '\n')
            return found;
    }
    return NULL;
}

const char *ptx_next_unit(const char *text)
{
    const char *first = next_version(text, text);
    return first ? next_version(text, first + 1) : NULL;
}

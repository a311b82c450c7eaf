#include "cuda/ptx/lexer.h"

#include <errno.h>
#include <stdarg.h>

#define QUOTED_MAX 40

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || is_digit(c) || c == '_' || c == '$';
}

static bool ahead_is(const struct lexer *lexer, char first, char second)
{
    return lexer->end - lexer->next >= 2 && lexer->next[0] == first && lexer->next[1] == second;
}

static bool skip_comment(struct lexer *lexer)
{
    if (ahead_is(lexer, '/', '/')) {
        const char *newline = memchr(lexer->next, '\n', lexer->end - lexer->next);
        lexer->next = newline ? newline : lexer->end;
        return true;
    }
    if (!ahead_is(lexer, '/', '*'))
        return false;
    for (lexer->next += 2; !ahead_is(lexer, '*', '/'); lexer->next++) {
        if (lexer->next == lexer->end)
            return lexer_fail(lexer, "a comment is not closed");
        lexer->line += *lexer->next == '\n';
    }
    lexer->next += 2;
    return true;
}

static void skip_space(struct lexer *lexer)
{
    while (lexer->next < lexer->end) {
        char c = *lexer->next;
        if (c == ' ' || (c >= '\t' && c <= '\r')) {
            lexer->line += c == '\n';
            lexer->next++;
        } else if (c != '/' || !skip_comment(lexer)) {
            return;
        }
    }
}

static void skip_word(struct lexer *lexer)
{
    while (lexer->next < lexer->end && is_word(*lexer->next))
        lexer->next++;
}

static void skip_string(struct lexer *lexer)
{
    for (lexer->next++; lexer->next < lexer->end && *lexer->next != '\n'; lexer->next++) {
        if (!lexer->is_lenient && (ahead_is(lexer, '\\', '"') || ahead_is(lexer, '\\', '\\'))) {
            lexer->next++;
        } else if (*lexer->next == '"') {
            lexer->next++;
            return;
        }
    }
    if (!lexer->is_lenient)
        lexer_fail(lexer, "a string is not closed");
}

static void skip_number(struct lexer *lexer)
{
    const char *start = lexer->next;
    skip_word(lexer);
    if (lexer->next < lexer->end && *lexer->next == '.') {
        lexer->next++;
        skip_word(lexer);
    }
    bool decimal = lexer->next - start >= 2 && (is_digit(start[1]) || strchr(".eE", start[1]));
    if (decimal && (lexer->next[-1] | 0x20) == 'e' && lexer->next < lexer->end &&
        (*lexer->next == '-' || *lexer->next == '+')) {
        lexer->next++;
        skip_word(lexer);
    }
}

static bool at_double_mark(const struct lexer *lexer)
{
    static const char marks[][2] = {"<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
    for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
        if (ahead_is(lexer, marks[i][0], marks[i][1]))
            return true;
    return false;
}

static enum token_kind scan_token(struct lexer *lexer)
{
    char c = *lexer->next;
    bool word_follows = lexer->next + 1 < lexer->end && is_word(lexer->next[1]);
    if (is_digit(c)) {
        skip_number(lexer);
        return TOKEN_NUMBER;
    }
    if (is_word(c) || (c == '%' && word_follows)) {
        lexer->next++;
        skip_word(lexer);
        return TOKEN_NAME;
    }
    if (c == '.' && word_follows) {
        lexer->next++;
        for (skip_word(lexer); ahead_is(lexer, ':', ':'); skip_word(lexer))
            lexer->next += 2;
        return TOKEN_DOTTED;
    }
    if (c == '"') {
        skip_string(lexer);
        return TOKEN_STRING;
    }
    if ((c < ' ' || c > '~') && !lexer->is_lenient)
        lexer_fail(lexer, "the byte 0x%02x is not PTX text", (unsigned char)c);
    else
        lexer->next += at_double_mark(lexer) ? 2 : 1;
    return TOKEN_MARK;
}

struct ptx_text lexer_take(struct lexer *lexer)
{
    struct ptx_text taken = lexer->text;
    lexer->previous_end = lexer->next;
    skip_space(lexer);
    const char *start = lexer->next;
    enum token_kind kind = start == lexer->end ? TOKEN_END : scan_token(lexer);
    if (!lexer->status) {
        lexer->kind = kind;
        lexer->text = (struct ptx_text){start, lexer->next - start};
    }
    return taken;
}

void lexer_start(struct lexer *lexer, struct ptx_text text, uint32_t line, struct ptx_error *error)
{
    *lexer = (struct lexer){
        .next = text.start, .end = text.start + text.length, .line = line, .error = error};
    lexer_take(lexer);
}

void lexer_start_leniently(struct lexer *lexer, struct ptx_text text, struct ptx_error *error)
{
    *lexer = (struct lexer){
        .next = text.start, .end = text.start + text.length, .is_lenient = true, .error = error};
    lexer_take(lexer);
}

bool lexer_fail(struct lexer *lexer, const char *format, ...)
{
    if (!lexer->status) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(lexer->error->message, sizeof lexer->error->message, format, arguments);
        va_end(arguments);
        lexer->error->line = lexer->line;
        lexer->status = -EINVAL;
    }
    lexer->next = lexer->end;
    lexer->kind = TOKEN_END;
    lexer->text = (struct ptx_text){lexer->end, 0};
    return false;
}

bool lexer_expected(struct lexer *lexer, const char *what)
{
    if (lexer->kind == TOKEN_END)
        return lexer_fail(lexer, "expected %s, but the text ends", what);
    return lexer_fail(lexer, "expected %s, not '%.*s'", what,
                      (int)min_u64(lexer->text.length, QUOTED_MAX), lexer->text.start);
}

bool lexer_no_memory(struct lexer *lexer)
{
    lexer_fail(lexer, "out of memory");
    lexer->status = -ENOMEM;
    return false;
}

bool lexer_expect(struct lexer *lexer, const char *token)
{
    if (lexer_accept(lexer, token))
        return true;
    char quoted[QUOTED_MAX];
    snprintf(quoted, sizeof quoted, "'%s'", token);
    return lexer_expected(lexer, quoted);
}

struct ptx_text lexer_expect_name(struct lexer *lexer)
{
    if (lexer->kind != TOKEN_NAME)
        lexer_expected(lexer, "a name");
    return lexer_take(lexer);
}

bool lexer_descend(struct lexer *lexer)
{
    return ++lexer->depth <= LEXER_MAX_DEPTH ||
           lexer_fail(lexer, "nested more than %d deep", LEXER_MAX_DEPTH);
}

struct ptx_text lexer_span(const struct lexer *lexer, const char *start)
{
    return (struct ptx_text){start, lexer->previous_end > start ? lexer->previous_end - start : 0};
}

static bool line_declares_data(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    return end - at > 7 && *at == '.' && (!memcmp(at, ".global", 7) || !memcmp(at, ".const", 6));
}

bool lexer_skip_braces(struct lexer *lexer)
{
    bool declares_data = false;
    static const bool matters[256] = {
        ['{'] = true, ['}'] = true, ['\n'] = true, ['/'] = true, ['"'] = true};
    uint32_t first_line = lexer->line;
    for (size_t open = 1; open;) {
        const char *at = lexer->next;
        while (at < lexer->end && !matters[(unsigned char)*at])
            at++;
        lexer->next = at;
        if (at == lexer->end) {
            return lexer_fail(lexer, "the '{' of line %u is not closed", first_line);
        }
        if (*at == '"') {
            skip_string(lexer);
        } else if (*at != '/' || (!skip_comment(lexer) && !lexer->status)) {
            open += (*at == '{') - (*at == '}');
            lexer->line += *at == '\n';
            lexer->next++;
            declares_data |= *at == '\n' && line_declares_data(lexer->next, lexer->end);
        }
    }
    lexer_take(lexer);
    return declares_data;
}

void lexer_skip_statement(struct lexer *lexer)
{
    while (lexer->kind != TOKEN_END && !lexer_at(lexer, ";")) {
        if (lexer_at(lexer, "{"))
            lexer_skip_braces(lexer);
        else
            lexer_take(lexer);
    }
    lexer_expect(lexer, ";");
}

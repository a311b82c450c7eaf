/*
 * Tokens of PTX, for the parsers of this folder. The first failure sticks and every later token is
 * TOKEN_END, so a parser need only check where it loops.
 */
#ifndef KERF_CUDA_PTX_LEXER_H
#define KERF_CUDA_PTX_LEXER_H

#include "base/macros.h"
#include "cuda/ptx/ptx.h"

/* How deep brackets and scopes may nest. */
#define LEXER_MAX_DEPTH 128

enum token_kind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_DOTTED, /* ".word"; the text has the dot */
    TOKEN_NUMBER,
    TOKEN_STRING, /* the text has the quotes */
    TOKEN_MARK,
};

struct lexer {
    enum token_kind kind;
    struct ptx_text text;
    uint32_t line;
    const char *previous_end; /* of the token before this one */
    const char *next, *end;
    unsigned depth;
    int status;
    bool is_lenient; /* it takes any byte, and ends a string where ptxas does */
    struct ptx_error *error;
};

void lexer_start(struct lexer *lexer, struct ptx_text text, uint32_t line, struct ptx_error *error);
/* For text that is not ours to judge: it reads on to the end, whatever it meets. */
void lexer_start_leniently(struct lexer *lexer, struct ptx_text text, struct ptx_error *error);
/* Returns the current token and moves on. */
struct ptx_text lexer_take(struct lexer *lexer);

/* These return false, for the caller to pass on. */
bool lexer_fail(struct lexer *lexer, const char *format, ...) PRINTF_LIKE(2);
bool lexer_expected(struct lexer *lexer, const char *what);
bool lexer_no_memory(struct lexer *lexer);

static inline bool lexer_at(const struct lexer *lexer, const char *token)
{
    return ptx_text_is(lexer->text, token);
}

static inline bool lexer_accept(struct lexer *lexer, const char *token)
{
    if (!lexer_at(lexer, token))
        return false;
    lexer_take(lexer);
    return true;
}

bool lexer_expect(struct lexer *lexer, const char *token);
struct ptx_text lexer_expect_name(struct lexer *lexer);
/* Counts a level of nesting, or fails. The caller lowers `depth` again. */
bool lexer_descend(struct lexer *lexer);
/* From `start` through the last token taken. */
struct ptx_text lexer_span(const struct lexer *lexer, const char *start);
/*
 * At "{": moves past its partner, much faster than token by token. True if a line on the way starts
 * with .global or .const.
 */
bool lexer_skip_braces(struct lexer *lexer);
/* Moves past the next ";". */
void lexer_skip_statement(struct lexer *lexer);

#endif

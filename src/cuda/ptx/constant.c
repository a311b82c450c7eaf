/* Numbers and constant expressions. */
#include <errno.h>
#include <locale.h>
#include <stdlib.h>

#include "cuda/ptx/grammar.h"

#define NUMBER_MAX 128

static struct constant integer(uint64_t value)
{
    return (struct constant){PTX_OPERAND_INTEGER, value};
}

static struct constant real(double value)
{
    struct constant constant = {.kind = PTX_OPERAND_F64};
    memcpy(&constant.bits, &value, sizeof value);
    return constant;
}

static double real_value(enum ptx_operand_kind kind, uint64_t bits)
{
    union {
        uint64_t bits;
        float single;
        double value;
    } view = {bits};
    if (kind == PTX_OPERAND_INTEGER)
        return (double)(int64_t)bits;
    return kind == PTX_OPERAND_F32 ? view.single : view.value;
}

static uint16_t half_bits(double value)
{
    uint64_t bits = real(value).bits;
    uint16_t sign = bits >> 48 & 0x8000;
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023;
    if (exponent > 15)
        return value != value ? 0x7fff : sign | 0x7c00;
    if (exponent < -25)
        return sign;
    int shift = exponent < -14 ? 28 - exponent : 42;
    uint64_t mantissa = (bits & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
    mantissa += (UINT64_C(1) << (shift - 1)) - 1 + (mantissa >> shift & 1);
    return sign | ((exponent < -14 ? 0 : (exponent + 14) << 10) + (mantissa >> shift));
}

uint64_t ptx_constant_bits(enum ptx_operand_kind kind, uint64_t bits, enum ptx_type type)
{
    bool is_real = kind != PTX_OPERAND_INTEGER;
    double value = real_value(kind, bits);
    if (type == PTX_F64)
        return kind == PTX_OPERAND_F64 ? bits : real(value).bits;
    if (type == PTX_F16 && is_real)
        return half_bits(value);
    if (kind != PTX_OPERAND_F32 && (type == PTX_F32 || (is_real && ptx_type_bits(type) == 32))) {
        float single = (float)value;
        uint32_t single_bits;
        memcpy(&single_bits, &single, sizeof single);
        return single_bits;
    }
    return bits;
}

/* The program's locale may have a decimal comma. */
static struct constant read_decimal(const char *digits, char **end)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return real(strtod(digits, end));
    double value = strtod_l(digits, end, plain);
    freelocale(plain);
    return real(value);
}

static struct constant parse_number(struct lexer *lexer)
{
    char digits[NUMBER_MAX] = "";
    size_t length = lexer->text.length;
    if (lexer->kind != TOKEN_NUMBER || length >= sizeof digits)
        return integer(lexer_expected(lexer, "a number"));
    memcpy(digits, lexer->text.start, length);

    int saved_errno = errno;
    errno = 0;
    char *end, prefix = digits[0] == '0' ? digits[1] | 0x20 : 0;
    struct constant number;
    if (prefix == 'f' && length == 10)
        number = (struct constant){PTX_OPERAND_F32, strtoull(digits + 2, &end, 16)};
    else if (prefix == 'd' && length == 18)
        number = (struct constant){PTX_OPERAND_F64, strtoull(digits + 2, &end, 16)};
    else if (prefix == 'b')
        number = integer(strtoull(digits + 2, &end, 2));
    else if (prefix != 'x' && strpbrk(digits, ".eE"))
        number = read_decimal(digits, &end);
    else
        number = integer(strtoull(digits, &end, 0));
    bool too_large = number.kind == PTX_OPERAND_INTEGER && errno == ERANGE;
    errno = saved_errno;
    if (too_large || end[*end == 'U'] != '\0')
        lexer_expected(lexer, "a number of at most 64 bits");
    lexer_take(lexer);
    return number;
}

static struct constant negate(struct constant value)
{
    if (value.kind == PTX_OPERAND_INTEGER)
        return integer(-value.bits);
    value.bits ^= UINT64_C(1) << (value.kind == PTX_OPERAND_F32 ? 31 : 63);
    return value;
}

static struct constant parse_unary(struct lexer *lexer)
{
    struct constant value = integer(0);
    if (!lexer_descend(lexer))
        return value;
    if (lexer_accept(lexer, "-")) {
        value = negate(parse_unary(lexer));
    } else if (lexer_accept(lexer, "+")) {
        value = parse_unary(lexer);
    } else if (lexer_accept(lexer, "~")) {
        value = integer(~parse_unary(lexer).bits);
    } else if (lexer_accept(lexer, "!")) {
        value = integer(!parse_unary(lexer).bits);
    } else if (lexer_accept(lexer, "WARP_SZ")) {
        value = integer(32);
    } else if (!lexer_accept(lexer, "(")) {
        value = parse_number(lexer);
    } else {
        bool is_cast = lexer_accept(lexer, ".s64") || lexer_accept(lexer, ".u64");
        if (!is_cast)
            value = parse_constant(lexer);
        lexer_expect(lexer, ")");
        if (is_cast)
            value = parse_unary(lexer);
    }
    lexer->depth--;
    return value;
}

/* Name, spelling, precedence, and the result for the integers a and b. */
/* clang-format off */
#define OPERATORS(X)                                                                               \
    X(either, "||", 1, a || b)                                                                     \
    X(both, "&&", 2, a && b)                                                                       \
    X(bit_or, "|", 3, a | b)                                                                       \
    X(bit_xor, "^", 4, a ^ b)                                                                      \
    X(bit_and, "&", 5, a & b)                                                                      \
    X(equal, "==", 6, a == b)                                                                      \
    X(unequal, "!=", 6, a != b)                                                                    \
    X(less, "<", 7, (int64_t)a < (int64_t)b)                                                       \
    X(greater, ">", 7, (int64_t)a > (int64_t)b)                                                    \
    X(at_most, "<=", 7, (int64_t)a <= (int64_t)b)                                                  \
    X(at_least, ">=", 7, (int64_t)a >= (int64_t)b)                                                 \
    X(left, "<<", 8, a << (b & 63))                                                                \
    X(right, ">>", 8, (int64_t)a >> (b & 63))                                                      \
    X(plus, "+", 9, a + b)                                                                         \
    X(minus, "-", 9, a - b)                                                                        \
    X(times, "*", 10, a * b)                                                                       \
    X(modulo, "%", 10, a % b)                                                                      \
    X(over, "/", 10, b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b))
/* clang-format on */

#define X(name, spelling, precedence, result)                                                      \
    static uint64_t apply_##name(uint64_t a, uint64_t b)                                           \
    {                                                                                              \
        return result;                                                                             \
    }
OPERATORS(X)
#undef X

static const struct binary {
    const char *spelling;
    int precedence;
    uint64_t (*apply)(uint64_t a, uint64_t b);
} binaries[] = {
#define X(name, spelling, precedence, result) {spelling, precedence, apply_##name},
    OPERATORS(X)
#undef X
};

static const struct binary *binary_at(const struct lexer *lexer)
{
    if (lexer->kind != TOKEN_MARK || strchr(",;]})", lexer->text.start[0]))
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(binaries); i++)
        if (lexer_at(lexer, binaries[i].spelling))
            return &binaries[i];
    return NULL;
}

static struct constant combine(struct lexer *lexer, const struct binary *binary,
                               struct constant left, struct constant right)
{
    char mark = binary->spelling[0];
    if (left.kind == PTX_OPERAND_INTEGER && right.kind == PTX_OPERAND_INTEGER) {
        if (right.bits == 0 && (mark == '/' || mark == '%'))
            return integer(lexer_fail(lexer, "a constant is divided by zero"));
        return integer(binary->apply(left.bits, right.bits));
    }
    double a = real_value(left.kind, left.bits), b = real_value(right.kind, right.bits);
    if (!strchr("+-*/", mark))
        return integer(lexer_fail(lexer, "'%s' needs integers", binary->spelling));
    return real(mark == '+' ? a + b : mark == '-' ? a - b : mark == '*' ? a * b : a / b);
}

static struct constant parse_binary(struct lexer *lexer, int lowest)
{
    struct constant left = parse_unary(lexer);
    for (const struct binary *binary;
         (binary = binary_at(lexer)) && binary->precedence >= lowest;) {
        lexer_take(lexer);
        left = combine(lexer, binary, left, parse_binary(lexer, binary->precedence + 1));
    }
    return left;
}

struct constant parse_constant(struct lexer *lexer)
{
    struct constant condition = parse_binary(lexer, 0);
    if (!lexer_accept(lexer, "?") || !lexer_descend(lexer))
        return condition;
    struct constant yes = parse_constant(lexer);
    lexer_expect(lexer, ":");
    struct constant no = parse_constant(lexer);
    lexer->depth--;
    return condition.bits ? yes : no;
}

int64_t parse_integer(struct lexer *lexer)
{
    struct constant value = parse_constant(lexer);
    if (value.kind != PTX_OPERAND_INTEGER)
        return lexer_fail(lexer, "expected an integer, not a floating-point number");
    return (int64_t)value.bits;
}

uint32_t parse_count(struct lexer *lexer)
{
    struct constant value = parse_number(lexer);
    if (value.kind != PTX_OPERAND_INTEGER || value.bits > UINT32_MAX)
        return lexer_fail(lexer, "expected an integer of at most 32 bits");
    return value.bits;
}

int64_t parse_offset(struct lexer *lexer)
{
    return lexer_at(lexer, "+") || lexer_at(lexer, "-") ? parse_integer(lexer) : 0;
}

#include "share/settings/values.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/size.h"

#define RATE_MAX (1000000000 * SETTING_ONE)
#define WEIGHT_MIN (SETTING_ONE / 100)
#define WEIGHT_MAX (10000 * SETTING_ONE)
#define IDLE_MIN (SETTING_ONE / 100)
#define IDLE_MAX (1000000000 * SETTING_ONE)
#define DENY_CODE_MAX 999

/* The words for the values 1, 2, ...; the list may go round again with synonyms. */
struct words {
    unsigned values;
    const char *list[9];
};

static const struct words on_limit_words = {2, {"wait", "deny"}};
static const struct words toggle_words = {2, {"off", "on", "0", "1", "no", "yes", "false", "true"}};
static const struct words log_words = {3, {"off", "denials", "calls"}};

static int fold(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A' + 'a';
    return c == '_' ? '-' : c;
}

const char *skip_name(const char *text, const char *name)
{
    for (; *name; text++, name++)
        if (fold(*text) != fold(*name))
            return NULL;
    return text;
}

static bool parse_word(const struct words *words, const char *text, uint64_t *value)
{
    for (unsigned i = 0; words->list[i]; i++) {
        if (same_name(text, words->list[i])) {
            *value = i % words->values + 1;
            return true;
        }
    }
    return false;
}

static bool parse_memory_in(const char *text, uint64_t unit, uint64_t *value)
{
    uint64_t bytes = MEMORY_NO_BYTES, share = MEMORY_NO_SHARE;
    if (strchr(text, '%')) {
        if (decimal_parse(text, "%", MEMORY_WHOLE / 100, &share) || share > MEMORY_WHOLE)
            return false;
    } else {
        if (size_parse_in(text, unit, &bytes))
            return false;
        bytes = min_u64(bytes, MEMORY_NO_BYTES - 1);
    }
    *value = bytes && share ? bytes << MEMORY_SHARE_BITS | share : UNLIMITED;
    return true;
}

static bool parse_memory(const char *text, uint64_t *value)
{
    return parse_memory_in(text, 1, value);
}

bool value_parse_mebibytes(const char *text, uint64_t *value)
{
    return parse_memory_in(text, MIB, value);
}

static bool parse_amount(const char *text, const char *suffix, uint64_t most, uint64_t *value)
{
    if (decimal_parse(text, suffix, SETTING_ONE, value) || *value > most)
        return false;
    *value = amount_or_unlimited(*value);
    return true;
}

static bool parse_compute(const char *text, uint64_t *value)
{
    if (!parse_amount(text, "%", 100 * SETTING_ONE, value))
        return false;
    if (*value == 100 * SETTING_ONE)
        *value = UNLIMITED;
    return true;
}

static bool parse_rate(const char *text, uint64_t *value)
{
    return parse_amount(text, "/s", RATE_MAX, value);
}

static bool parse_burst(const char *text, uint64_t *value)
{
    return parse_amount(text, NULL, RATE_MAX, value);
}

static bool parse_weight(const char *text, uint64_t *value)
{
    return parse_amount(text, NULL, WEIGHT_MAX, value) && *value >= WEIGHT_MIN;
}

static bool parse_idle(const char *text, uint64_t *value)
{
    return parse_amount(text, "s", IDLE_MAX, value) && *value >= IDLE_MIN;
}

static bool parse_whole(const char *text, uint64_t most, uint64_t *value)
{
    return !text[strspn(text, "0123456789")] && !decimal_parse(text, NULL, 1, value) &&
           *value <= most;
}

static bool parse_deny_code(const char *text, uint64_t *value)
{
    return parse_whole(text, DENY_CODE_MAX, value) && *value;
}

static bool parse_on_limit(const char *text, uint64_t *value)
{
    return parse_word(&on_limit_words, text, value);
}

static bool parse_toggle(const char *text, uint64_t *value)
{
    return parse_word(&toggle_words, text, value);
}

static bool parse_log(const char *text, uint64_t *value)
{
    return parse_word(&log_words, text, value);
}

/* HAMi's levels: 0 is errors only, 1 and 2 add warnings, 3 and 4 add each call. */
bool value_parse_hami_log(const char *text, uint64_t *value)
{
    uint64_t level;
    if (!parse_whole(text, UINT64_MAX, &level))
        return parse_log(text, value);
    *value = LOG_LEVEL_OFF + (level >= 1) + (level >= 3);
    return true;
}

static const struct {
    value_parser *parse;
    const struct words *words;
} kinds[SETTING_COUNT] = {
    [SETTING_MEMORY] = {parse_memory, NULL},
    [SETTING_COMPUTE] = {parse_compute, NULL},
    [SETTING_RATE] = {parse_rate, NULL},
    [SETTING_BURST] = {parse_burst, NULL},
    [SETTING_WEIGHT] = {parse_weight, NULL},
    [SETTING_ON_LIMIT] = {parse_on_limit, &on_limit_words},
    [SETTING_DENY_CODE] = {parse_deny_code, NULL},
    [SETTING_PREFILL_PASS] = {parse_toggle, &toggle_words},
    [SETTING_COUNT_OVERHEAD] = {parse_toggle, &toggle_words},
    [SETTING_LOG] = {parse_log, &log_words},
    [SETTING_HOST_MEMORY] = {parse_memory, NULL},
    [SETTING_SWAP] = {parse_toggle, &toggle_words},
    [SETTING_IDLE] = {parse_idle, NULL},
};

value_parser *value_parser_of(enum setting_id id)
{
    return kinds[id].parse;
}

/* Not "%g", whose decimal point depends on the program's locale. */
static void format_millionths(uint64_t value, const char *suffix, char text[VALUE_TEXT_MAX])
{
    int length = snprintf(text, VALUE_TEXT_MAX, "%" PRIu64 ".%06" PRIu64, value / SETTING_ONE,
                          value % SETTING_ONE);
    while (text[length - 1] == '0')
        length--;
    length -= text[length - 1] == '.';
    snprintf(text + length, VALUE_TEXT_MAX - length, "%s", suffix);
}

static void format_memory(uint64_t value, char text[VALUE_TEXT_MAX])
{
    static const char *const units[] = {"", "K", "M", "G", "T"};
    uint64_t bytes = value >> MEMORY_SHARE_BITS;
    if (bytes == MEMORY_NO_BYTES) {
        format_millionths((value & MEMORY_NO_SHARE) * (100 * SETTING_ONE / MEMORY_WHOLE), "%",
                          text);
        return;
    }
    size_t unit = 0;
    for (; bytes && bytes % KIB == 0 && unit + 1 < ARRAY_SIZE(units); unit++)
        bytes /= KIB;
    snprintf(text, VALUE_TEXT_MAX, "%" PRIu64 "%s", bytes, units[unit]);
}

void value_format(enum setting_id id, uint64_t value, char text[VALUE_TEXT_MAX])
{
    const struct words *words = kinds[id].words;
    if (words)
        snprintf(text, VALUE_TEXT_MAX, "%s", words->list[(value - 1) % words->values]);
    else if (value == UNLIMITED)
        snprintf(text, VALUE_TEXT_MAX, "0");
    else if (id == SETTING_MEMORY || id == SETTING_HOST_MEMORY)
        format_memory(value, text);
    else if (id == SETTING_DENY_CODE)
        snprintf(text, VALUE_TEXT_MAX, "%" PRIu64, value);
    else
        format_millionths(value, "", text);
}

/* A session's settings from the environment. */
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "remote/wire/session.h"

#define DAY_S 86400

static const char *value_of(const char *name)
{
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

int session_read_switch(const char *name, bool *value, struct wire_error *error)
{
    static const char *const words[] = {"0", "1", "no", "yes", "false", "true", "off", "on"};
    const char *text = value_of(name);
    if (!text)
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return 0;
        }
    }
    return wire_fail(error, -EINVAL, "%s: '%s' is neither 0 nor 1", name, text);
}

/* By hand, since strtod would take the decimal point from the program's locale. */
bool session_parse_seconds(const char *text, uint32_t *milliseconds)
{
    uint64_t value = 0;
    const char *at = text;
    for (; *at >= '0' && *at <= '9' && value <= DAY_S * 1000; at++)
        value = value * 10 + (*at - '0') * UINT64_C(1000);
    if (at == text)
        return false;
    if (*at == '.')
        for (unsigned unit = 100; *++at >= '0' && *at <= '9'; unit /= 10)
            value += (*at - '0') * unit;
    if (at[*at == 's'] || value > DAY_S * 1000)
        return false;
    *milliseconds = value;
    return true;
}

static int read_seconds(const char *name, uint32_t *milliseconds, struct wire_error *error)
{
    const char *text = value_of(name);
    if (!text || (session_parse_seconds(text, milliseconds) && *milliseconds >= 100))
        return 0;
    return wire_fail(error, -EINVAL, "%s: '%s' is not from 0.1 to %d seconds", name, text, DAY_S);
}

static int read_count(const char *name, uint32_t *value, struct wire_error *error)
{
    const char *text = value_of(name);
    if (!text)
        return 0;
    char *end;
    long number = strtol(text, &end, 10);
    if (*end || number < 1 || number > UINT16_MAX)
        return wire_fail(error, -EINVAL, "%s: '%s' is not a number from 1 to 65535", name, text);
    *value = number;
    return 0;
}

int session_options_from_environment(struct session_options *options, struct wire_error *error)
{
    if (value_of("KERF_KEY"))
        options->key_file = value_of("KERF_KEY");
    bool bad = session_read_switch("KERF_NO_TLS", &options->no_tls, error) ||
               session_read_switch("KERF_NO_SHM", &options->no_shared_memory, error) ||
               read_seconds("KERF_LINK_TIMEOUT", &options->timeout_ms, error) ||
               read_count("KERF_BATCH_THRESHOLD", &options->batch_threshold, error) ||
               read_count("KERF_BATCH_MOST", &options->batch_most, error) ||
               read_count("KERF_BATCH_TIMEOUT", &options->batch_timeout_ms, error);
    return bad ? -EINVAL : 0;
}

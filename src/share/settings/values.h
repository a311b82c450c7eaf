/* Private to this folder: one value of a setting as text, and settings gathered by their variables.
 */
#ifndef KERF_SHARE_SETTINGS_VALUES_H
#define KERF_SHARE_SETTINGS_VALUES_H

#include "share/settings/settings.h"

/*
 * A memory value holds a bound in bytes above a bound in hundredths of a per cent, each all ones
 * where there is none. So a ceiling can lower it before the device's size is known.
 */
#define MEMORY_SHARE_BITS 14
#define MEMORY_NO_SHARE ((UINT64_C(1) << MEMORY_SHARE_BITS) - 1)
#define MEMORY_NO_BYTES (UINT64_MAX >> MEMORY_SHARE_BITS)
#define MEMORY_WHOLE 10000

#define VALUE_TEXT_MAX 28
#define ANY_DEVICE (-1)

/* A value's parser: false where the text is not one. */
typedef bool value_parser(const char *text, uint64_t *value);

value_parser *value_parser_of(enum setting_id id);
bool value_parse_mebibytes(const char *text, uint64_t *value);
bool value_parse_hami_log(const char *text, uint64_t *value);
void value_format(enum setting_id id, uint64_t value, char text[VALUE_TEXT_MAX]);

/* Compares letters without regard to case or locale, and "-" as "_". Returns the rest, or NULL. */
const char *skip_name(const char *text, const char *name);

static inline bool same_name(const char *text, const char *name)
{
    const char *rest = skip_name(text, name);
    return rest && !*rest;
}

/* Sets one setting, for one device or ANY_DEVICE. A problem calls it `label`. */
int settings_assign(struct settings *settings, enum setting_id id, int device, value_parser *parse,
                    const char *label, const char *text, struct problem *problem);

/* Named values on their way to becoming settings, in any order. Starts as all zero. */
struct gathering {
    struct settings own, compatible;
    bool compute_disabled;
};

/* Takes a variable, or with `keys` also a setting's own name. -ENOKEY where it is neither. */
int gathering_add(struct gathering *gathering, const char *name, const char *text, bool keys,
                  struct problem *problem);
void gathering_finish(struct gathering *gathering, struct settings *settings);

#endif

/* Small helpers that every folder uses. */
#ifndef KERF_BASE_MACROS_H
#define KERF_BASE_MACROS_H

#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define ALWAYS_INLINE inline __attribute__((always_inline))
/* For a rare path of a function that is compiled with all that it calls. */
#define NEVER_INLINE __attribute__((noinline))
/* Everything is hidden unless it carries this. */
#define EXPORT __attribute__((visibility("default")))

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* `unit` is a power of two. Wraps for values within `unit` of the top: check sizes first. */
static inline uint64_t align_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) & ~(unit - 1);
}

/* What some editors put at the start of a text file. */
#define UTF8_BOM "\xef\xbb\xbf"

#endif

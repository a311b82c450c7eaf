/*
 * The bytes of a mirror. A change is the old bytes XOR the new, so it is zero for each byte that
 * was not written. Others go on writing `memory` meanwhile; the caller guards `twin`.
 */
#ifndef KERF_REMOTE_CALLS_CHANGES_H
#define KERF_REMOTE_CALLS_CHANGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The program and its kernels go on writing while the memory is compared, and that is fine. */
#define RACY __attribute__((no_sanitize("thread", "address")))

typedef uint64_t __attribute__((may_alias, aligned(1))) change_word;

/* In front of each change in a NOTICE_CHANGES. From `mirror` on, it is a NOTICE_MIRROR. */
struct change_header {
    uint64_t size, check, mirror, offset;
};

/* An item of a NOTICE_WORDS. `index` counts from the aligned word that holds the first byte. */
struct word_change {
    uint64_t mirror, index, old, change;
};

/* 0xff in each byte of `value` that is not zero. */
static inline uint64_t change_mask(uint64_t value)
{
    const uint64_t low = UINT64_C(0x7f7f7f7f7f7f7f7f);
    return (((((value & low) + low) | value) & ~low) >> 7) * 0xff;
}

/*
 * Finds the first stretch from `*start` on that differs, taking in gaps that cost less to send than
 * a header. Sets its start, and returns its size, or 0.
 */
size_t changes_find(const uint8_t *memory, const uint8_t *twin, size_t size, size_t *start);
/* Reads each byte of memory once, so that the twin gets exactly what is sent. */
void changes_take(const uint8_t *memory, uint8_t *twin, uint8_t *changes, size_t size);
/* A sum of the old values of the changed bytes, from a twin that has the changes or lacks them. */
uint64_t changes_check(const uint8_t *twin, const uint8_t *changes, size_t size, bool has_them);
/* Writes the changed bytes alone. True if this end had changed one of them to something else. */
bool changes_apply(uint8_t *memory, uint8_t *twin, const uint8_t *changes, size_t size);

#endif

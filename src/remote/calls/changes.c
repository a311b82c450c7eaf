#include "remote/calls/changes.h"

#include "base/macros.h"

#define BLOCK 256
#define GAP_MAX 1024
#define WORD sizeof(change_word)

RACY static bool block_differs(const uint8_t *memory, const uint8_t *twin, size_t size)
{
    uint64_t difference = 0;
    size_t i = 0;
    if (size >= BLOCK) {
        for (; i < BLOCK / WORD; i++)
            difference |= ((const change_word *)memory)[i] ^ ((const change_word *)twin)[i];
        return difference;
    }
    for (; i + WORD <= size; i += WORD)
        difference |= *(const change_word *)(memory + i) ^ *(const change_word *)(twin + i);
    for (; i < size; i++)
        difference |= memory[i] ^ twin[i];
    return difference;
}

/* Blocks start at aligned words, so that no word is cut in two. */
size_t changes_find(const uint8_t *memory, const uint8_t *twin, size_t size, size_t *start)
{
    size_t first = size, end = size;
    for (size_t at = *start, next; at < size && at <= end + GAP_MAX; at = next) {
        next = min_u64(at + BLOCK - (uintptr_t)(twin + at) % WORD, size);
        if (block_differs(memory + at, twin + at, next - at)) {
            first = min_u64(first, at);
            end = next;
        }
    }
    *start = first;
    return end - first;
}

static size_t bytes_to_word(const uint8_t *twin, size_t size)
{
    return min_u64(size, -(uintptr_t)twin % WORD);
}

RACY static void take_bytes(const volatile uint8_t *memory, uint8_t *twin, uint8_t *changes,
                            size_t size)
{
    for (size_t i = 0; i < size; i++) {
        uint8_t now = memory[i];
        changes[i] = now ^ twin[i];
        twin[i] = now;
    }
}

RACY void changes_take(const uint8_t *memory, uint8_t *twin, uint8_t *changes, size_t size)
{
    size_t i = bytes_to_word(twin, size);
    take_bytes(memory, twin, changes, i);
    for (; i + WORD <= size; i += WORD) {
        uint64_t now = *(const volatile change_word *)(memory + i);
        *(change_word *)(changes + i) = now ^ *(change_word *)(twin + i);
        *(change_word *)(twin + i) = now;
    }
    take_bytes(memory + i, twin + i, changes + i, size - i);
}

uint64_t changes_check(const uint8_t *twin, const uint8_t *changes, size_t size, bool has_them)
{
    uint64_t check = 0, undo = has_them ? UINT64_MAX : 0;
    size_t i = 0;
    for (; i + WORD <= size; i += WORD) {
        uint64_t change = *(const change_word *)(changes + i);
        uint64_t old = *(const change_word *)(twin + i) ^ (change & undo);
        check = check * 31 + (old & change_mask(change));
    }
    for (; i < size; i++)
        check = check * 31 + (changes[i] ? twin[i] ^ (changes[i] & undo) : 0);
    return check;
}

RACY static bool apply_bytes(volatile uint8_t *memory, uint8_t *twin, const uint8_t *changes,
                             size_t size)
{
    bool lost = false;
    for (size_t i = 0; i < size; i++) {
        if (!changes[i])
            continue;
        uint8_t own = memory[i] ^ twin[i];
        lost |= own && own != changes[i];
        memory[i] = twin[i] ^= changes[i];
    }
    return lost;
}

RACY bool changes_apply(uint8_t *memory, uint8_t *twin, const uint8_t *changes, size_t size)
{
    size_t i = bytes_to_word(twin, size);
    bool lost = apply_bytes(memory, twin, changes, i);
    for (; i + WORD <= size; i += WORD) {
        uint64_t change = *(const change_word *)(changes + i);
        change_word *agreed = (change_word *)(twin + i);
        if (change_mask(change) == UINT64_MAX && *(change_word *)(memory + i) == *agreed)
            *(change_word *)(memory + i) = *agreed ^= change;
        else if (change)
            lost |= apply_bytes(memory + i, twin + i, changes + i, WORD);
    }
    return apply_bytes(memory + i, twin + i, changes + i, size - i) || lost;
}

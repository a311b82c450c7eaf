#include "check/exact/shadow.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "base/macros.h"
#include "check/spool.h"

#define ADDRESS_BITS 48
/* The device bytes that a leaf, a page and a word of the shadow stand for. */
#define LEAF_SPAN GIB
#define PAGE_SPAN (UINT64_C(4096) * 8)
#define WORD_SPAN UINT64_C(64)
#define LEAF_BYTES (LEAF_SPAN / 8)
#define LEAF_COUNT ((UINT64_C(1) << ADDRESS_BITS) / LEAF_SPAN)
/* Clearing fewer pages than this is quicker by hand than through the kernel. */
#define PAGES_TO_RETURN 8

/* Relaxed throughout: whatever orders two accesses to device memory also orders their bits. */
typedef _Atomic uint64_t shadow_word;

static shadow_word *_Atomic leaves[LEAF_COUNT];

static __attribute__((noinline)) shadow_word *make_leaf(shadow_word *_Atomic *slot)
{
    shadow_word *leaf = mmap(NULL, LEAF_BYTES, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (leaf == MAP_FAILED) {
        static atomic_flag said = ATOMIC_FLAG_INIT;
        if (!atomic_flag_test_and_set(&said))
            spool_note("no address space is left for shadow memory: some uninitialised reads "
                       "will be missed");
        return NULL;
    }
    madvise(leaf, LEAF_BYTES, MADV_NOHUGEPAGE);
    shadow_word *other = NULL;
    if (atomic_compare_exchange_strong(slot, &other, leaf))
        return leaf;
    munmap(leaf, LEAF_BYTES);
    return other;
}

/* NULL where there is no memory for it; such bytes count as written. */
static inline shadow_word *word_at(uint64_t address)
{
    shadow_word *_Atomic *slot = &leaves[address / LEAF_SPAN % LEAF_COUNT];
    shadow_word *leaf = atomic_load_explicit(slot, memory_order_acquire);
    if (UNLIKELY(!leaf) && !(leaf = make_leaf(slot)))
        return NULL;
    return leaf + address % LEAF_SPAN / WORD_SPAN;
}

static inline uint64_t load(const shadow_word *word)
{
    return word ? atomic_load_explicit(word, memory_order_relaxed) : UINT64_MAX;
}

/* The bits of [start, end) in the word that holds `start`. */
static inline uint64_t bits_of(uint64_t start, uint64_t end)
{
    uint64_t bits = end - start >= WORD_SPAN ? UINT64_MAX : (UINT64_C(1) << (end - start)) - 1;
    return bits << start % WORD_SPAN;
}

static inline uint64_t next_word(uint64_t address)
{
    return (address | (WORD_SPAN - 1)) + 1;
}

static inline void set_bits(shadow_word *word, uint64_t bits)
{
    if ((load(word) & bits) == bits)
        return;
    if (bits == UINT64_MAX)
        atomic_store_explicit(word, bits, memory_order_relaxed);
    else
        atomic_fetch_or_explicit(word, bits, memory_order_relaxed);
}

void shadow_set(uint64_t address, uint64_t size)
{
    for (uint64_t end = address + size; address < end; address = next_word(address))
        set_bits(word_at(address), bits_of(address, end));
}

void shadow_clear(uint64_t address, uint64_t size)
{
    for (uint64_t end = address + size; address < end;) {
        shadow_word *word = word_at(address);
        uint64_t pages = min_u64(end - address, LEAF_SPAN - address % LEAF_SPAN) / PAGE_SPAN;
        if (address % PAGE_SPAN == 0 && pages >= PAGES_TO_RETURN &&
            (!word || !madvise(word, pages * PAGE_SPAN / 8, MADV_DONTNEED))) {
            address += pages * PAGE_SPAN;
            continue;
        }
        if (word && load(word) & bits_of(address, end))
            atomic_fetch_and_explicit(word, ~bits_of(address, end), memory_order_relaxed);
        address = next_word(address);
    }
}

uint64_t shadow_find(uint64_t start, uint64_t end, bool set)
{
    for (; start < end; start = next_word(start)) {
        uint64_t word = load(word_at(start));
        uint64_t matches = (set ? word : ~word) & bits_of(start, end);
        if (matches)
            return start - start % WORD_SPAN + __builtin_ctzll(matches);
    }
    return end;
}

void shadow_set_each(const uint64_t *addresses, unsigned count, unsigned size)
{
    uint64_t bits = bits_of(0, size);
    for (unsigned i = 0; i < count; i++)
        set_bits(word_at(addresses[i]), bits << addresses[i] % WORD_SPAN);
}

bool shadow_all_set(const uint64_t *addresses, unsigned count, unsigned size)
{
    uint64_t all = UINT64_MAX, base = addresses[0] - addresses[0] % LEAF_SPAN;
    const shadow_word *leaf = word_at(base);
    for (unsigned i = 0; leaf && i < count; i++) {
        uint64_t offset = addresses[i] - base;
        uint64_t word = LIKELY(offset < LEAF_SPAN)
                            ? atomic_load_explicit(leaf + offset / WORD_SPAN, memory_order_relaxed)
                            : load(word_at(addresses[i]));
        all &= word >> offset % WORD_SPAN;
    }
    return (all & bits_of(0, size)) == bits_of(0, size);
}

bool shadow_looks_padded(uint64_t start, uint64_t end)
{
    const uint64_t word = sizeof(uint64_t);
    while (start < end && (start = shadow_find(start, end, false)) < end) {
        start -= start % word;
        if (!shadow_all_set(&start, 1, 1))
            return false;
        start += word;
    }
    return true;
}

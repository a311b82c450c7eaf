/* Vectors of complex numbers, for the precision and the instructions that are being compiled. */
#ifndef KERF_LIBS_FFT_LANES_VECTOR_H
#define KERF_LIBS_FFT_LANES_VECTOR_H

#include <string.h>

#include "base/macros.h"
#include "libs/fft/compute/lines.h"

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
/* What a kit's files share has a name of its own in each kit. */
#define OF_KIT(name) JOIN(name, KIT)

typedef PART part;
typedef part parts __attribute__((vector_size(LANES * sizeof(part))));

struct lanes {
    parts re, im;
};

#define PART_SIZE ((int64_t)sizeof(part))

/* The list f(0), f(1) and so on, with one item for each lane. */
#define LIST_2(f, from) f(from), f((from) + 1)
#define LIST_4(f, from) LIST_2(f, from), LIST_2(f, (from) + 2)
#define LIST_8(f, from) LIST_4(f, from), LIST_4(f, (from) + 4)
#define LIST_16(f, from) LIST_8(f, from), LIST_8(f, (from) + 8)
#define SHUFFLE(a, b, f) __builtin_shufflevector(a, b, JOIN(LIST, LANES)(f, 0))

#define EVEN(i) (2 * (i))
#define ODD(i) (2 * (i) + 1)
#define LOW(i) ((i) / 2 + (i) % 2 * LANES)
#define HIGH(i) (LOW(i) + LANES / 2)
#define BACK(i) (LANES - 1 - (i))

static ALWAYS_INLINE parts parts_load(uintptr_t at)
{
    parts value;
    memcpy(&value, (const void *)at, sizeof value);
    return value;
}

static ALWAYS_INLINE void parts_store(uintptr_t at, parts value)
{
    memcpy((void *)at, &value, sizeof value);
}

static ALWAYS_INLINE struct lanes lanes_all(double re, double im)
{
    parts zero = {0};
    struct lanes value = {(part)re - zero, (part)im - zero};
    return value;
}

static ALWAYS_INLINE struct lanes lanes_times(struct lanes a, struct lanes b)
{
    struct lanes product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    return product;
}

static ALWAYS_INLINE struct lanes lanes_reversed(struct lanes a)
{
    struct lanes value = {SHUFFLE(a.re, a.re, BACK), SHUFFLE(a.im, a.im, BACK)};
    return value;
}

/* These two move complex numbers that lie side by side. */
static ALWAYS_INLINE struct lanes lanes_load(uintptr_t at)
{
    parts low = parts_load(at), high = parts_load(at + sizeof low);
    struct lanes value = {SHUFFLE(low, high, EVEN), SHUFFLE(low, high, ODD)};
    return value;
}

static ALWAYS_INLINE void lanes_store(uintptr_t at, struct lanes value)
{
    parts_store(at, SHUFFLE(value.re, value.im, LOW));
    parts_store(at + sizeof(parts), SHUFFLE(value.re, value.im, HIGH));
}

#endif

#include "libs/nccl/reduce.h"

#include <stdbool.h>

#include "base/macros.h"
#include "libs/numbers/floats.h"

#define BLOCK 512

/* An element while it is combined. A signed integer has its sign extended. */
union wide {
    double real;
    uint64_t integer;
};

#define EACH(statement)                                                                            \
    for (size_t i = 0; i < count; i++) {                                                           \
        statement;                                                                                 \
    }

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-signed-char-misuse): `type` is one
#define CONVERSIONS(name, type, member, load, store)                                               \
    static void widen_##name(union wide *to, const void *from, size_t count)                       \
    {                                                                                              \
        EACH(to[i].member = load(((const type *)from)[i]))                                         \
    }                                                                                              \
    static void narrow_##name(void *to, const union wide *from, size_t count)                      \
    {                                                                                              \
        EACH(((type *)to)[i] = store(from[i].member))                                              \
    }

CONVERSIONS(i8, int8_t, integer, , )
CONVERSIONS(u8, uint8_t, integer, , )
CONVERSIONS(i32, int32_t, integer, , )
CONVERSIONS(u32, uint32_t, integer, , )
CONVERSIONS(u64, uint64_t, integer, , )
CONVERSIONS(half, uint16_t, real, floats_from_half, floats_to_half)
CONVERSIONS(f32, float, real, , )
CONVERSIONS(f64, double, real, , )
CONVERSIONS(bfloat, uint16_t, real, floats_from_bfloat, floats_to_bfloat)
CONVERSIONS(e4m3, uint8_t, real, floats_from_e4m3, floats_to_e4m3)
CONVERSIONS(e5m2, uint8_t, real, floats_from_e5m2, floats_to_e5m2)
// NOLINTEND(bugprone-macro-parentheses,bugprone-signed-char-misuse)

static const struct format {
    unsigned unit;
    enum {
        UNSIGNED,
        SIGNED,
        REAL
    } family;
    void (*widen)(union wide *to, const void *from, size_t count);
    void (*narrow)(void *to, const union wide *from, size_t count);
} formats[ncclNumTypes] = {
    [ncclInt8] = {1, SIGNED, widen_i8, narrow_i8},
    [ncclUint8] = {1, UNSIGNED, widen_u8, narrow_u8},
    [ncclInt32] = {4, SIGNED, widen_i32, narrow_i32},
    [ncclUint32] = {4, UNSIGNED, widen_u32, narrow_u32},
    [ncclInt64] = {8, SIGNED, widen_u64, narrow_u64},
    [ncclUint64] = {8, UNSIGNED, widen_u64, narrow_u64},
    [ncclFloat16] = {2, REAL, widen_half, narrow_half},
    [ncclFloat32] = {4, REAL, widen_f32, narrow_f32},
    [ncclFloat64] = {8, REAL, widen_f64, narrow_f64},
    [ncclBfloat16] = {2, REAL, widen_bfloat, narrow_bfloat},
    [ncclFloat8e4m3] = {1, REAL, widen_e4m3, narrow_e4m3},
    [ncclFloat8e5m2] = {1, REAL, widen_e5m2, narrow_e5m2},
};

unsigned reduce_unit(ncclDataType_t type)
{
    return (unsigned)type < ncclNumTypes ? formats[type].unit : 0;
}

/* As on a GPU, a maximum or minimum passes over a NaN. */
static void combine(union wide *restrict so_far, const union wide *restrict next, size_t count,
                    const struct format *format, ncclRedOp_t reduction)
{
    bool is_real = format->family == REAL, adds = reduction == ncclSum || reduction == ncclAvg;
    uint64_t sign = (uint64_t)(format->family == SIGNED) << 63;
    if (is_real && adds)
        EACH(so_far[i].real += next[i].real)
    else if (is_real && reduction == ncclProd)
        EACH(so_far[i].real *= next[i].real)
    else if (is_real)
        EACH(so_far[i].real = (reduction == ncclMax ? fmax : fmin)(so_far[i].real, next[i].real))
    else if (adds)
        EACH(so_far[i].integer += next[i].integer)
    else if (reduction == ncclProd)
        EACH(so_far[i].integer *= next[i].integer)
    else
        EACH(if (((next[i].integer ^ sign) > (so_far[i].integer ^ sign)) == (reduction == ncclMax))
                 so_far[i] = next[i])
}

/* Floats are divided before they are added, so that an average cannot overflow. */
static void load(union wide *to, const char *from, size_t count, const struct format *format,
                 double share)
{
    format->widen(to, from, count);
    if (format->family == REAL && share != 1)
        EACH(to[i].real *= share)
}

/* Integers are divided afterwards: the sum as it has wrapped in its own type, towards zero. */
static void divide(void *sums, size_t count, const struct format *format, int parts)
{
    union wide wide[BLOCK];
    format->widen(wide, sums, count);
    EACH(wide[i].integer = format->family == SIGNED ? (uint64_t)((int64_t)wide[i].integer / parts)
                                                    : wide[i].integer / parts)
    format->narrow(sums, wide, count);
}

void reduce_arrays(void *result, const void *first, ptrdiff_t stride, int parts, size_t count,
                   ncclDataType_t type, ncclRedOp_t reduction)
{
    const struct format *format = &formats[type];
    double share = reduction == ncclAvg ? 1.0 / parts : 1;
    union wide so_far[BLOCK], next[BLOCK];
    for (size_t done = 0; done < count; done += BLOCK) {
        size_t length = min_u64(count - done, BLOCK), offset = done * format->unit;
        load(so_far, (const char *)first + offset, length, format, share);
        for (int part = 1; part < parts; part++) {
            load(next, (const char *)first + part * stride + offset, length, format, share);
            combine(so_far, next, length, format, reduction);
        }
        format->narrow((char *)result + offset, so_far, length);
        if (reduction == ncclAvg && format->family != REAL)
            divide((char *)result + offset, length, format, parts);
    }
}

void reduce_scale(void *elements, size_t count, ncclDataType_t type, const void *factor)
{
    const struct format *format = &formats[type];
    union wide wide[BLOCK], factors[BLOCK];
    format->widen(factors, factor, 1);
    for (size_t i = 1; i < BLOCK; i++)
        factors[i] = factors[0];
    for (size_t done = 0; done < count; done += BLOCK) {
        size_t length = min_u64(count - done, BLOCK);
        char *block = (char *)elements + done * format->unit;
        format->widen(wide, block, length);
        combine(wide, factors, length, format, ncclProd);
        format->narrow(block, wide, length);
    }
}

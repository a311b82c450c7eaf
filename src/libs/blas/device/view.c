#include "libs/blas/device/view.h"

#include "libs/blas/task.h"

union bits {
    uint32_t integer;
    float real;
};

/* Moving a half's exponent and fraction into a float leaves it 2^112 too small, subnormals too. */
static float from_half(uint16_t half)
{
    union bits value = {(uint32_t)(half & 0x7fff) << 13};
    value.real *= 0x1p112F;
    value.integer |= (half & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
    value.integer |= (uint32_t)(half & 0x8000) << 16;
    return value.real;
}

/* Drops `count` low bits, rounding to the nearest and then to even. */
static uint32_t shift_rounding(uint32_t bits, unsigned count)
{
    return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

static uint16_t to_half(float real)
{
    union bits value = {.real = real};
    uint32_t sign = value.integer >> 16 & 0x8000;
    value.integer &= 0x7fffffff;
    if (value.integer > 0x7f800000)
        return 0x7fff;
    if (value.real >= 65520.0F)
        return sign | 0x7c00;
    if (value.real >= 0x1p-14F)
        return sign | shift_rounding(value.integer - (112U << 23), 13);
    /* At 0.5 a float's last place is worth a half's smallest step, so the addition rounds for us.
     */
    value.real += 0.5F;
    return sign | (value.integer & 0x7ff);
}

static float from_bfloat(uint16_t bfloat)
{
    return (union bits){(uint32_t)bfloat << 16}.real;
}

static uint16_t to_bfloat(float real)
{
    union bits value = {.real = real};
    return (value.integer & 0x7fffffff) > 0x7f800000 ? 0x7fff : shift_rounding(value.integer, 16);
}

static void convert_column(void *to, int to_type, const void *from, int from_type, int64_t count)
{
#define CONVERT(to_kind, from_kind, function)                                                      \
    for (int64_t i = 0; i < count; i++)                                                            \
    ((to_kind *)to)[i] = function(((const from_kind *)from)[i])

    if (to_type == from_type)
        memmove(to, from, count * blas_type_size(to_type));
    else if (from_type == CUDA_R_16F)
        CONVERT(float, uint16_t, from_half);
    else if (from_type == CUDA_R_16BF)
        CONVERT(float, uint16_t, from_bfloat);
    else if (to_type == CUDA_R_16F)
        CONVERT(uint16_t, float, to_half);
    else
        CONVERT(uint16_t, float, to_bfloat);
#undef CONVERT
}

static char *element(const struct view *view, int64_t at)
{
    return view->start + at * blas_type_size(view->type);
}

void view_convert(const struct view *to, const struct view *from)
{
    for (int64_t column = 0; column < to->columns && to->rows; column++)
        convert_column(element(to, column * to->step), to->type, element(from, column * from->step),
                       from->type, to->rows);
}

double view_get(const struct view *view, int64_t at)
{
    float value;
    if (view->type == CUDA_R_64F)
        return *(double *)element(view, at);
    convert_column(&value, CUDA_R_32F, element(view, at), view->type, 1);
    return value;
}

void view_set(const struct view *view, int64_t at, double value)
{
    if (view->type == CUDA_R_64F)
        *(double *)element(view, at) = value;
    else
        *(float *)element(view, at) = (float)value;
}

/* D = A x B + C, a tile of 8 x 8 at a time. A double holds every element and integer sum exactly.
 */
#include "soft/engine/lanes/matrix.h"

#include <fenv.h>

#include "soft/engine/lanes/vector.h"
#include "soft/engine/run/machine.h"

#define TILE_CELLS (TILE_ROWS * TILE_ROWS)
/* As many sums as the processor has registers for. */
#define ROWS_AT_ONCE (VECTOR_BYTES / 8)

/* The element `part` of a register, for all lanes. */
LANE_INLINE void decode(enum ptx_type type, const void *restrict reg, u32 part,
                        f64 *restrict numbers)
{
    const u32 *words = reg;
    if (type == PTX_F64) {
        memcpy(numbers, reg, LANES * sizeof *numbers);
    } else if (type == PTX_F16) {
        for (int lane = 0; lane < LANES; lane++)
            numbers[lane] = f32_from_f16(words[lane] >> part * 16);
    } else if (type == PTX_F32 || type == PTX_TF32 || type == PTX_BF16) {
        u32 mask = type == PTX_F32 ? UINT32_MAX : type == PTX_TF32 ? TF32_MASK : 0xffff0000;
        u32 shift = type == PTX_BF16 && part == 0 ? 16 : 0;
        for (int lane = 0; lane < LANES; lane++)
            numbers[lane] = as_f32(words[lane] << shift & mask);
    } else {
        unsigned bits = ptx_type_bits(type), shift = part * bits;
        s32 mask = ptx_type_kind(type) == PTX_KIND_SIGNED ? -1 : (s32)((1U << bits) - 1);
        for (int lane = 0; lane < LANES; lane++)
            numbers[lane] = (s32)(words[lane] << (32 - bits - shift)) >> (32 - bits) & mask;
    }
}

/* Gives A or B by tiles of rows, then by columns, and then by the 8 rows of the tile. */
static void unpack_factor(const struct fragment *fragment, const char *regs, const u32 *slots,
                          f64 *restrict matrix)
{
    u32 run = fragment->run, down = fragment->rows / TILE_ROWS;
    for (u32 start = 0; start < fragment->columns; start += LANES_PER_ROW * run) {
        for (u32 tile = 0; tile < down; tile++) {
            const char *reg = regs + SLOT_OFFSET(*slots++);
            for (u32 part = 0; part < run; part++) {
                alignas(64) f64 numbers[LANES];
                decode(fragment->type, reg, part, numbers);
                f64 *to = matrix + (tile * fragment->columns + start + part) * TILE_ROWS;
                INDEPENDENT
                for (size_t row = 0; row < TILE_ROWS; row++)
                    for (size_t place = 0; place < LANES_PER_ROW; place++)
                        to[place * run * TILE_ROWS + row] = numbers[row * LANES_PER_ROW + place];
            }
        }
    }
}

/* A lane holds two neighbours of a tile, in one register if they are halves and else in two. */
LANE_INLINE void unpack_sums(enum ptx_type type, const char *regs, const u32 *slots, u32 tile,
                             f64 *restrict sums)
{
    alignas(64) f64 numbers[2][LANES];
    bool packed = type == PTX_F16;
    for (u32 i = 0; i < 2; i++)
        decode(type, regs + SLOT_OFFSET(slots[packed ? tile : 2 * tile + i]), packed ? i : 0,
               numbers[i]);
    for (size_t lane = 0; lane < LANES; lane++) {
        sums[2 * lane] = numbers[0][lane];
        sums[2 * lane + 1] = numbers[1][lane];
    }
}

/* Gives the registers of a tile, of which halves need only the first. */
LANE_INLINE void encode(const struct matrix_product *product, const f64 *restrict sums,
                        void *restrict first, void *restrict second)
{
#define EACH_PAIR(type, expression)                                                                \
    for (size_t lane = 0; lane < LANES; lane++) {                                                  \
        f64 sum = sums[2 * lane];                                                                  \
        ((type *)first)[lane] = expression;                                                        \
        sum = sums[2 * lane + 1];                                                                  \
        ((type *)second)[lane] = expression;                                                       \
    }
    if (product->d.type == PTX_F32)
        EACH_PAIR(f32, (f32)sum)
    else if (product->d.type == PTX_F64)
        EACH_PAIR(f64, sum)
    else if (product->d.type == PTX_F16)
        for (size_t lane = 0; lane < LANES; lane++)
            ((u32 *)first)[lane] =
                f16_from_f32((f32)sums[2 * lane]) | f16_from_f32((f32)sums[2 * lane + 1]) << 16;
    else if (product->saturates)
        EACH_PAIR(u32, (s32)fmax(fmin(sum, INT32_MAX), INT32_MIN))
    else
        EACH_PAIR(u32, (s64)sum)
#undef EACH_PAIR
}

/* Only products of doubles are inexact, so for the others it does not matter whether this fuses. */
LANE_INLINE vector_f64 multiply_add(f64 a, vector_f64 b, vector_f64 sum, bool must_fuse)
{
#if VECTOR_BYTES == 64
    return _mm512_fmadd_pd(_mm512_set1_pd(a), b, sum);
#elif VECTOR_BYTES == 32
    return _mm256_fmadd_pd(_mm256_set1_pd(a), b, sum);
#else
    return must_fuse ? (vector_f64){fma(a, b[0], sum[0]), fma(a, b[1], sum[1])} : a * b + sum;
#endif
}

// NOLINTBEGIN(clang-analyzer-core.*): the matrices are filled in an order that it cannot follow
LANE_INLINE void multiply(const f64 *restrict a, const f64 *restrict b, u32 depth,
                          f64 *restrict sums, bool must_fuse)
{
    enum {
        VECTORS = TILE_ROWS / VECTOR_LANES(f64)
    };
    for (int first = 0; first < TILE_ROWS; first += ROWS_AT_ONCE) {
        vector_f64 rows[ROWS_AT_ONCE * VECTORS], *home = (void *)(sums + first * TILE_ROWS);
#pragma GCC unroll 8
        for (int i = 0; i < ROWS_AT_ONCE * VECTORS; i++)
            rows[i] = home[i];
        for (size_t k = 0; k < depth; k++) {
#pragma GCC unroll 8
            for (int i = 0; i < ROWS_AT_ONCE * VECTORS; i++)
                rows[i] = multiply_add(a[k * TILE_ROWS + first + i / VECTORS],
                                       ((const vector_f64 *)b)[k * VECTORS + i % VECTORS], rows[i],
                                       must_fuse);
        }
#pragma GCC unroll 8
        for (int i = 0; i < ROWS_AT_ONCE * VECTORS; i++)
            home[i] = rows[i];
    }
}

static void count_differences(const f64 *a, const f64 *b, u32 depth, f64 *sums)
{
    for (size_t k = 0; k < depth; k++, a += TILE_ROWS, b += TILE_ROWS)
        for (int cell = 0; cell < TILE_CELLS; cell++)
            sums[cell] += a[cell / TILE_ROWS] != b[cell % TILE_ROWS];
}
// NOLINTEND(clang-analyzer-core.*)

LANE_INLINE void write_tile(const struct op *op, char *regs, u32 lanes, u32 tile, const f64 *sums)
{
    const struct matrix_product *product = op->with.data;
    u32 count = product->d.type == PTX_F16 ? 1 : 2;
    alignas(64) u64 results[2][LANES];
    encode(product, sums, results[0], results[1]);
    for (u32 i = 0; i < count; i++) {
        char *reg = regs + SLOT_OFFSET(op->slots[tile * count + i]);
        if (product->d.type == PTX_F64)
            select_u64(reg, results[i], reg, lanes);
        else
            select_u32(reg, results[i], reg, lanes);
    }
}

OP_HANDLER(VARIANT_NAME(matrix_product))
{
    const struct matrix_product *product = op->with.data;
    const u32 *ins = op->slots + op->outs;
    const u32 *sum_slots = ins + product->a.registers + product->b.registers;
    u32 depth = product->a.columns, down = product->d.rows / TILE_ROWS;
    alignas(64) f64 a[MATRIX_MAX_ELEMENTS], b[MATRIX_MAX_ELEMENTS];
    unpack_factor(&product->a, regs, ins, a);
    unpack_factor(&product->b, regs, ins + product->a.registers, b);
    for (u32 across = 0, tile = 0; across < product->d.columns / TILE_ROWS; across++) {
        for (u32 below = 0; below < down; below++, tile++) {
            alignas(64) f64 sums[TILE_CELLS];
            const f64 *left = a + below * depth * TILE_ROWS,
                      *right = b + across * depth * TILE_ROWS;
            unpack_sums(product->c.type, regs, sum_slots, tile, sums);
            if (product->rounding != FE_TONEAREST)
                fesetround(product->rounding);
            if (product->counts_differences)
                count_differences(left, right, depth, sums);
            else
                multiply(left, right, depth, sums, product->d.type == PTX_F64);
            if (product->rounding != FE_TONEAREST)
                fesetround(FE_TONEAREST);
            write_tile(op, regs, warp->active, tile, sums);
        }
    }
    return op + 1;
}

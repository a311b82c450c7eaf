/*
 * Level 1. Vectors are taken in pieces, so that they may have any length, type and increment,
 * and so that sums are added up in higher precision and do not drift.
 */
#include <math.h>

#include "libs/blas/compute/fortran.h"

enum {
    PIECE = 512,
    /* For vectors that are used where they lie. */
    LONG_PIECE = 1 << 20
};

struct piece {
    int64_t first;
    struct view x, y;
    /* What the pieces so far come to. */
    long double complex total;
    int64_t place;
};

typedef bool piece_function(const struct run *run, struct piece *piece);

/* Given an increment, OpenBLAS's complex dot loads one element more than there is. */
static bool is_usable(const struct view *vector, int type)
{
    int64_t most = numbers_is_complex(type) ? 1 : INT_MAX;
    return !vector->start || (vector->type == type && vector->down > 0 && vector->down <= most);
}

static struct view take(const struct run *run, enum blas_role role, int64_t first, int64_t count,
                        int type, void *room)
{
    struct view given = view_part(run->given[role], first, count, 0, 1);
    if (is_usable(&given, type))
        return given;
    struct view dense = view_dense(room, count, 1, type);
    view_copy(&dense, &given);
    return dense;
}

static void give_back(const struct run *run, enum blas_role role, int64_t first,
                      const struct view *piece)
{
    struct view given = view_part(run->given[role], first, piece->rows, 0, 1);
    if (run->task->operands[role].access == BLAS_UPDATED)
        view_copy(&given, piece);
}

static bool in_pieces(const struct run *run, int type, piece_function *function,
                      struct piece *piece)
{
    double complex x[PIECE], y[PIECE];
    int64_t length = run->given[BLAS_X].start ? run->task->n : 0;
    /* With an increment of 0, each step must see what the one before it wrote. */
    bool is_serial = run->task->operands[BLAS_Y].access == BLAS_UPDATED &&
                     !(run->given[BLAS_X].down && run->given[BLAS_Y].down);
    bool is_long = run->task->routine != BLAS_SWAP && is_usable(&run->given[BLAS_X], type) &&
                   is_usable(&run->given[BLAS_Y], type);
    for (int64_t count; piece->first < length; piece->first += count) {
        count = min_u64(is_serial ? 1 : is_long ? LONG_PIECE : PIECE, length - piece->first);
        piece->x = take(run, BLAS_X, piece->first, count, type, x);
        piece->y = take(run, BLAS_Y, piece->first, count, type, y);
        if (run->device->is_aborted(run->device) || !function(run, piece))
            return false;
        give_back(run, BLAS_X, piece->first, &piece->x);
        give_back(run, BLAS_Y, piece->first, &piece->y);
    }
    return true;
}

/* BLAS takes the size of a complex number to be the sum of its parts' sizes. */
static double size_at(const struct view *x, int64_t row)
{
    double complex value = view_get(x, row, 0);
    return fabs(creal(value)) + fabs(cimag(value));
}

static bool find_extreme(const struct run *run, struct piece *piece)
{
    double best = (double)creall(piece->total), sign = run->task->routine == BLAS_AMAX ? 1 : -1;
    for (int64_t row = 0; row < piece->x.rows; row++) {
        double size = size_at(&piece->x, row);
        size = sign * (numbers_part(piece->x.type) == CUDA_R_32F ? (float)size : size);
        if (!piece->place || size > best) {
            best = size;
            piece->place = piece->first + row + 1;
        }
    }
    piece->total = best;
    return true;
}

static bool add_sizes(const struct run *run, struct piece *piece)
{
    double sum = 0;
    for (int64_t row = 0; row < piece->x.rows; row++)
        sum += size_at(&piece->x, row);
    piece->total += sum;
    return true;
}

/* The square of any double fits a long double. */
static bool add_squares(const struct run *run, struct piece *piece)
{
    long double sum = 0;
    for (int64_t row = 0; row < piece->x.rows; row++) {
        long double complex value = view_get(&piece->x, row, 0);
        sum += creall(value) * creall(value) + cimagl(value) * cimagl(value);
    }
    piece->total += sum;
    return true;
}

/* The Fortran functions are no use here, since libraries differ in how they return a complex. */
static void *dot_function(const struct run *run)
{
    static const char *const names[] = {"cblas_sdot",      "cblas_ddot",      "cblas_cdotu_sub",
                                        "cblas_zdotu_sub", "cblas_cdotc_sub", "cblas_zdotc_sub"};
    static _Atomic(void *) found[ARRAY_SIZE(names)];
    size_t at = run->letter == 'd' || run->letter == 'z';
    if (run->letter == 'c' || run->letter == 'z')
        at += run->task->routine == BLAS_DOTC ? 4 : 2;
    if (!found[at])
        found[at] = openblas_find(names[at]);
    return found[at];
}

static bool add_products(const struct run *run, struct piece *piece)
{
    void *dot = dot_function(run);
    double complex sum = 0, part;
    for (int64_t first = 0; dot && first < piece->x.rows; first += PIECE) {
#define DOT(result, ...) ((result(*)(int, void *, int, void *, int, ##__VA_ARGS__))dot)
#define TERMS                                                                                      \
    min_u64(PIECE, piece->x.rows - first), view_at(&piece->x, first, 0), piece->x.down,            \
        view_at(&piece->y, first, 0), piece->y.down
        if (run->letter == 's' || run->letter == 'd') {
            sum += run->letter == 's' ? DOT(float)(TERMS) : DOT(double)(TERMS);
        } else {
            DOT(void, void *)(TERMS, &part);
            sum += numbers_get(&part, run->task->working);
        }
    }
    piece->total += sum;
    return dot;
}

static bool reduce(struct run *run)
{
    static piece_function *const functions[] = {
        [BLAS_AMAX] = find_extreme, [BLAS_AMIN] = find_extreme, [BLAS_ASUM] = add_sizes,
        [BLAS_NRM2] = add_squares,  [BLAS_DOTU] = add_products, [BLAS_DOTC] = add_products,
    };
    enum blas_routine routine = run->task->routine;
    const struct view *result = &run->views[BLAS_RESULT];
    struct piece piece = {0};
    if (!in_pieces(run, run->task->working, functions[routine], &piece))
        return false;
    if (routine > BLAS_AMIN)
        view_set(result, 0, 0, routine == BLAS_NRM2 ? sqrtl(creall(piece.total)) : piece.total);
    else if (result->unit == sizeof(int64_t))
        *(int64_t *)result->start = piece.place;
    else
        *(int32_t *)result->start = (int32_t)piece.place;
    return true;
}

static bool add_multiple(const struct run *run, struct piece *piece)
{
    return CALL("axpy", INTEGER(piece->x.rows), NUMBER(run->alpha), VECTOR(piece->x),
                VECTOR(piece->y));
}

/* OpenBLAS would turn a NaN into 0 where alpha is 0. */
static bool scale(const struct run *run, struct piece *piece)
{
    for (int64_t row = 0; row < piece->x.rows; row++)
        view_set(&piece->x, row, 0, view_times(run->alpha, view_get(&piece->x, row, 0)));
    return true;
}

/* x and y become the product of a matrix, given by rows, with the two. */
static bool mix(struct piece *piece, const double complex matrix[4])
{
    for (int64_t row = 0; row < piece->x.rows; row++) {
        double complex x = view_get(&piece->x, row, 0), y = view_get(&piece->y, row, 0);
        view_set(&piece->x, row, 0, view_times(matrix[0], x) + view_times(matrix[1], y));
        view_set(&piece->y, row, 0, view_times(matrix[2], x) + view_times(matrix[3], y));
    }
    return true;
}

static bool rotate(const struct run *run, struct piece *piece)
{
    double cosine = creal(run->alpha);
    return mix(piece, (double complex[]){cosine, run->beta, -conj(run->beta), cosine});
}

/* The first parameter says which of the other four are implied. */
static bool rotate_modified(const struct run *run, struct piece *piece)
{
    const struct view *given = &run->views[BLAS_ALPHA];
    double flag = creal(run->alpha);
    return flag == -2 || mix(piece, (double complex[]){flag == 0 ? 1 : view_get(given, 1, 0),
                                                       flag > 0 ? 1 : view_get(given, 3, 0),
                                                       flag > 0 ? -1 : view_get(given, 2, 0),
                                                       flag == 0 ? 1 : view_get(given, 4, 0)});
}

static bool update(struct run *run)
{
    static piece_function *const functions[] = {[BLAS_AXPY] = add_multiple,
                                                [BLAS_SCAL] = scale,
                                                [BLAS_ROT] = rotate,
                                                [BLAS_ROTM] = rotate_modified};
    return in_pieces(run, run->task->working, functions[run->task->routine], &(struct piece){0});
}

static bool exchange(const struct run *run, struct piece *piece)
{
    double complex room[PIECE];
    struct view kept = view_dense(room, piece->x.rows, 1, piece->x.type);
    view_copy(&kept, &piece->x);
    view_copy(&piece->x, &piece->y);
    view_copy(&piece->y, &kept);
    return true;
}

static bool swap(struct run *run)
{
    return in_pieces(run, run->views[BLAS_X].type, exchange, &(struct piece){0});
}

static bool copy(struct run *run)
{
    const struct view *y = &run->views[BLAS_Y];
    int64_t first = y->down ? 0 : y->rows - 1;
    struct view from = view_part(run->views[BLAS_X], first, y->rows - first, 0, 1);
    struct view to = view_part(*y, first, from.rows, 0, 1);
    view_copy(&to, &from);
    return true;
}

run_routine *const vector_routines[BLAS_ROUTINES] = {
    [BLAS_AMAX... BLAS_DOTC] = reduce,
    [BLAS_AXPY] = update,
    [BLAS_SCAL] = update,
    [BLAS_ROT] = update,
    [BLAS_ROTM] = update,
    [BLAS_COPY] = copy,
    [BLAS_SWAP] = swap,
};

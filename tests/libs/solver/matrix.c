#include "libs/solver/matrix.h"

#include <math.h>
#include <string.h>

int type, part, lwork;
size_t device_bytes, host_bytes;
struct solver_handle *handle;

static int *infos;
static void *made[512];
static size_t made_count;
static const char guard[64] = "behind a workspace";
static void *guards[128];
static size_t guard_count;

#define FOR_EACH(a)                                                                                \
    for (int j = 0; j < (a).columns; j++)                                                          \
        for (int i = 0; i < (a).rows; i++)

static void *zeros(size_t size)
{
    EXPECT(made_count < ARRAY_SIZE(made));
    return made[made_count++] = calloc(size + 1, 1);
}

static struct matrix matrix_new(int rows, int columns)
{
    return (struct matrix){rows, columns, zeros(sizeof(double complex) * LD * columns)};
}

void *work_new(size_t size)
{
    char *work = device_new(NULL, size + sizeof guard);
    EXPECT(guard_count < ARRAY_SIZE(guards));
    EXPECT(!cu.cuMemcpyHtoD_v2((uintptr_t)work + size, guard, sizeof guard));
    guards[guard_count++] = work + size;
    return work;
}

void matrix_free_all(void)
{
    for (char seen[sizeof guard]; guard_count;) {
        device_read(seen, guards[--guard_count], sizeof seen);
        EXPECT(!memcmp(seen, guard, sizeof seen));
    }
    while (made_count)
        free(made[--made_count]);
    device_free_all();
}

int *info_new(int count)
{
    return infos = device_new(NULL, count * sizeof *infos);
}

int info_at(int index)
{
    int value;
    device_read(&value, infos + index, sizeof value);
    return value;
}

struct matrix matrix_random(int rows, int columns)
{
    struct matrix a = matrix_new(rows, columns);
    FOR_EACH(a)
    a.at[j][i] = random_number() + (type == part ? 0 : random_number() * I);
    return a;
}

struct matrix matrix_positive(int order)
{
    struct matrix root = matrix_random(order, order), a = matrix_times(root, matrix_as('C', root));
    FOR_EACH(a)
    a.at[j][i] = a.at[j][i] / order + (i == j);
    return a;
}

struct matrix matrix_diagonal(int order, const struct matrix *values)
{
    struct matrix a = matrix_new(order, order);
    for (int i = 0; i < order; i++)
        a.at[i][i] = values ? values->at[0][i] : 1;
    return a;
}

struct matrix matrix_as(char how, struct matrix a)
{
    bool turns = how == 'T' || how == 'C';
    struct matrix b = turns ? matrix_new(a.columns, a.rows) : matrix_new(a.rows, a.columns);
    FOR_EACH(b)
    {
        double complex value = turns ? a.at[i][j] : i == j && how >= 'a' ? 1 : a.at[j][i];
        if (!strchr(i < j ? "Ll" : i > j ? "Uu" : "", how))
            b.at[j][i] = how == 'C' ? conj(value) : value;
    }
    return b;
}

struct matrix matrix_times(struct matrix a, struct matrix b)
{
    EXPECT(a.columns == b.rows);
    struct matrix product = matrix_new(a.rows, b.columns);
    FOR_EACH(product)
    for (int k = 0; k < b.rows; k++)
        product.at[j][i] += a.at[k][i] * b.at[j][k];
    return product;
}

struct matrix matrix_corner(struct matrix a, int rows, int columns)
{
    return (struct matrix){rows, columns, a.at};
}

bool matrix_equals(struct matrix a, struct matrix b)
{
    bool is_equal = a.rows == b.rows && a.columns == b.columns;
    FOR_EACH(a)
    is_equal = is_equal && cabs(a.at[j][i] - b.at[j][i]) < (part == CUDA_R_32F ? 1e-3 : 1e-11);
    return is_equal;
}

bool matrix_is_orthonormal(struct matrix a)
{
    return matrix_equals(matrix_times(matrix_as('C', a), a), matrix_diagonal(a.columns, NULL));
}

void *matrix_put(struct matrix a)
{
    size_t unit = numbers_size(type);
    char *bytes = zeros(unit * LD * a.columns);
    FOR_EACH(matrix_corner(a, LD, a.columns))
    numbers_set(bytes + (j * LD + i) * unit, type, i < a.rows ? a.at[j][i] : NAN);
    return device_new(bytes, unit * LD * a.columns);
}

void *matrix_room(int columns)
{
    return device_new(NULL, numbers_size(type) * LD * columns);
}

/* By columns, so that a checker sees no read of what lies between them. */
struct matrix matrix_get(const void *memory, int rows, int columns, int of_type)
{
    struct matrix a = matrix_new(rows, columns);
    size_t unit = numbers_size(of_type);
    for (int j = 0; j < columns; j++) {
        double complex column[LD];
        device_read(column, (const char *)memory + j * LD * unit, rows * unit);
        numbers_convert(a.at[j], CUDA_C_64F, column, of_type, rows);
    }
    return a;
}

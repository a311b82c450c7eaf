#include "libs/sparse/device/panel.h"

#include "base/saturate.h"

static struct panel make(struct job *job, const struct matrix *matrix, unsigned written_parts)
{
    struct panel panel = {.matrix = *matrix,
                          .columns = matrix_columns(matrix),
                          .is_complex = numbers_is_complex(job->task.d.type)};
    if (job_check(job, matrix, written_parts) && matrix_rows(matrix))
        panel.length = panel.columns << panel.is_complex;
    panel.numbers =
        job_allocate(job, size_multiply(matrix_rows(matrix), panel.length), sizeof(double));
    return panel;
}

struct panel panel_of(struct job *job, const struct matrix *matrix)
{
    struct panel panel = make(job, matrix, 0);
    if (panel.length)
        panel.is_fetched = job_allocate(job, matrix_rows(matrix), sizeof(bool));
    return panel;
}

struct panel panel_of_zeros(struct job *job, const struct matrix *matrix)
{
    return make(job, matrix, JOB_VALUES);
}

static double complex get(const struct panel *panel, const double *row, int64_t column)
{
    return panel->is_complex ? __builtin_complex(row[2 * column], row[2 * column + 1])
                             : row[column];
}

static void set(const struct panel *panel, double *row, int64_t column, double complex value)
{
    row[column << panel->is_complex] = creal(value);
    if (panel->is_complex)
        row[2 * column + 1] = cimag(value);
}

void panel_fetch(struct panel *panel, int64_t row)
{
    const struct matrix *matrix = &panel->matrix;
    for (int64_t column = 0; column < panel->columns; column++)
        set(panel, panel->numbers + row * panel->length, column,
            value_get(matrix, matrix_dense_at(matrix, row, column)));
    panel->is_fetched[row] = true;
}

void panel_add(const struct panel *panel, double *restrict to, double complex factor,
               const double *restrict from)
{
    double real = creal(factor), imaginary = cimag(factor);
    int64_t length = panel->length;
    for (int64_t i = 0; i < length; i++)
        to[i] += real * from[i];
    for (int64_t i = 0; imaginary != 0 && panel->is_complex && i < length; i += 2) {
        to[i] -= imaginary * from[i + 1];
        to[i + 1] += imaginary * from[i];
    }
}

void panel_divide(const struct panel *panel, double *row, double complex divisor)
{
    for (int64_t column = 0; column < panel->columns; column++)
        set(panel, row, column, value_over(get(panel, row, column), divisor));
}

double complex panel_dot(const struct panel *panel, const double *a, const double *b)
{
    double real = 0, imaginary = 0;
    for (int64_t i = 0; !panel->is_complex && i < panel->length; i++)
        real += a[i] * b[i];
    for (int64_t i = 0; panel->is_complex && i < panel->length; i += 2) {
        real += a[i] * b[i] - a[i + 1] * b[i + 1];
        imaginary += a[i] * b[i + 1] + a[i + 1] * b[i];
    }
    return __builtin_complex(real, imaginary);
}

void panel_store(struct job *job, const struct panel *panel, double complex alpha,
                 double complex beta)
{
    const struct matrix *matrix = &panel->matrix;
    if (job->result || !panel->length)
        return;
    for (int64_t row = 0; row < matrix_rows(matrix); row++)
        for (int64_t column = 0; column < panel->columns; column++) {
            double complex sum = get(panel, panel->numbers + row * panel->length, column);
            value_blend(matrix, matrix_dense_at(matrix, row, column), value_times(alpha, sum),
                        beta);
        }
    /* What lies between the lines keeps its state. */
    bool by_rows = matrix->order == SPARSE_BY_ROWS;
    int64_t lines = by_rows ? matrix->rows : matrix->columns;
    int64_t length = by_rows ? matrix->columns : matrix->rows;
    int64_t together = length == matrix->width ? lines : 1;
    for (int64_t line = 0; line < lines; line += together)
        job_wrote(job, matrix, MATRIX_VALUES, line * matrix->width, together * length);
}

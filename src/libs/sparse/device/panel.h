/*
 * A dense matrix as kernels compute with it, whatever its type and order: rows of doubles, two for
 * a complex element. A row is fetched when first used, so the others cost nothing.
 */
#ifndef KERF_LIBS_SPARSE_DEVICE_PANEL_H
#define KERF_LIBS_SPARSE_DEVICE_PANEL_H

#include "libs/sparse/device/job.h"

struct panel {
    struct matrix matrix;
    int64_t columns, length; /* of a row, in elements and in doubles */
    bool is_complex;
    double *numbers;
    bool *is_fetched; /* NULL in a panel that starts as zeros */
};

/* Both check the matrix: for reading, and for panel_store. All of a job's are complex if D is. */
struct panel panel_of(struct job *job, const struct matrix *matrix);
struct panel panel_of_zeros(struct job *job, const struct matrix *matrix);

void panel_fetch(struct panel *panel, int64_t row);

static inline double *panel_row(struct panel *panel, int64_t row)
{
    if (panel->is_fetched && !panel->is_fetched[row])
        panel_fetch(panel, row);
    return panel->numbers + row * panel->length;
}

/* These take rows as long as the panel's, and not the same one twice. */
void panel_add(const struct panel *panel, double *to, double complex factor, const double *from);
void panel_divide(const struct panel *panel, double *row, double complex divisor);
double complex panel_dot(const struct panel *panel, const double *a, const double *b);

/* Its matrix = alpha times the panel + beta times the matrix. */
void panel_store(struct job *job, const struct panel *panel, double complex alpha,
                 double complex beta);

#endif

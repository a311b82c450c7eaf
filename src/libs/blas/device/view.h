/* Matrices in host-addressable memory, by columns, and converting between their types. */
#ifndef KERF_LIBS_BLAS_DEVICE_VIEW_H
#define KERF_LIBS_BLAS_DEVICE_VIEW_H

#include <stdint.h>

struct view {
    char *start;
    int64_t rows, columns, step; /* step: elements from one column to the next; not negative */
    int type;
};

/* Copies the elements. Both have one shape, and the types are equal or one is a float. */
void view_convert(const struct view *to, const struct view *from);

/* One element, by its offset from the start. Only a float or a double can be set. */
double view_get(const struct view *view, int64_t at);
void view_set(const struct view *view, int64_t at, double value);

#endif

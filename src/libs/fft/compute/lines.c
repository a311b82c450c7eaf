#include "libs/fft/compute/lines.h"

int64_t fft_lines_count(const struct fft_lines *lines)
{
    int64_t count = 1;
    for (int i = 0; i < lines->rank; i++)
        count *= lines->counts[i];
    return count;
}

void fft_order(int *order, const int64_t *strides, int rank)
{
    for (int i = 0; i < rank; i++) {
        int at = i;
        for (; at && strides[order[at - 1]] > strides[i]; at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
}

static void swap(int64_t *a, int64_t *b)
{
    int64_t kept = *a;
    *a = *b;
    *b = kept;
}

struct fft_lines fft_lines_along(struct fft_lines lines, int dimension)
{
    swap(&lines.length, &lines.counts[dimension]);
    swap(&lines.from.step, &lines.from.strides[dimension]);
    swap(&lines.to.step, &lines.to.strides[dimension]);
    return lines;
}

struct fft_cursor fft_cursor_at(const struct fft_lines *lines, int64_t line)
{
    struct fft_cursor cursor = {.lines = lines, .from = lines->from.start, .to = lines->to.start};
    fft_order(cursor.order, lines->from.strides, lines->rank);
    for (int i = 0; i < lines->rank; i++) {
        int at = cursor.order[i];
        cursor.index[at] = line % lines->counts[at];
        line /= lines->counts[at];
        cursor.from += cursor.index[at] * lines->from.strides[at];
        cursor.to += cursor.index[at] * lines->to.strides[at];
    }
    return cursor;
}

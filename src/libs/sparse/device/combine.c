/* Sums and products of sparse matrices. An entry that comes to zero stays, as in NVIDIA's. */
#include "libs/sparse/device/entries.h"

struct combination {
    struct entries a, b, c, result;
    /* A hash table from a column to its entry's number plus one. Those of earlier rows count as
     * empty, so it is never cleared. */
    int64_t *slots;
    unsigned bits;
    int64_t row, row_start;
    int64_t dropped; /* the entries that were only counted, and are no longer in the result */
    struct task_report report;
};

static int64_t length(const struct entries *entries, int64_t row)
{
    return entries->starts ? entries->starts[row + 1] - entries->starts[row] : 0;
}

static void add(struct combination *work, int64_t column, double complex value)
{
    uint64_t at = column * UINT64_C(0x9e3779b97f4a7c15) >> (64 - work->bits);
    for (; work->slots[at] > work->row_start; at = (at + 1) & ((UINT64_C(1) << work->bits) - 1)) {
        struct entry *entry = &work->result.items[work->slots[at] - 1 - work->dropped];
        if (entry->column == column) {
            entry->value += value;
            return;
        }
    }
    struct entry *entry = entries_add(&work->result);
    if (entry) {
        *entry = (struct entry){work->row, column, 0, value};
        work->slots[at] = work->dropped + work->result.count;
    }
}

static void add_row(struct combination *work, const struct entries *entries, int64_t row,
                    double complex factor)
{
    for (int64_t i = 0; i < length(entries, row); i++) {
        const struct entry *entry = &entries->items[entries->starts[row] + i];
        add(work, entry->column, value_times(factor, entry->value));
    }
}

/* Makes a table that the longest row leaves half empty. Returns the number of products. */
static int64_t make_slots(struct combination *work, struct job *job)
{
    int64_t products = 0, columns = job->task.d.columns;
    uint64_t most = 1;
    for (int64_t row = 0; row < work->a.rows; row++) {
        int64_t terms = 0;
        for (int64_t i = work->a.starts[row]; i < work->a.starts[row + 1]; i++)
            terms += work->b.starts ? length(&work->b, work->a.items[i].column) : 1;
        products += terms;
        most = max_u64(most, min_u64(terms + length(&work->c, row), columns));
    }
    work->bits = 65 - __builtin_clzll(most);
    work->slots = job_allocate(job, UINT64_C(1) << work->bits, sizeof *work->slots);
    return products;
}

static void combine_row(struct combination *work, const struct task *task, int64_t row)
{
    const struct entries *a = &work->a;
    work->row = row;
    int64_t first = work->result.count;
    work->row_start = work->dropped + first;
    if (!work->b.starts)
        add_row(work, a, row, task->alpha.value);
    for (int64_t i = a->starts[row]; work->b.starts && i < a->starts[row + 1]; i++)
        add_row(work, &work->b, a->items[i].column,
                value_times(task->alpha.value, a->items[i].value));
    int64_t before = work->result.count;
    add_row(work, &work->c, row, task->beta.value);
    work->report.beyond_product |= work->result.count > before;
    work->report.beyond_c |= work->c.starts && work->result.count - first > length(&work->c, row);
}

void kernel_combine(struct job *job)
{
    const struct task *task = &job->task;
    struct combination work = {.a = entries_index(job, &task->a),
                               .result = {.job = job, .rows = task->d.rows, .type = CUDA_C_64F}};
    if (task->b.batches)
        work.b = entries_index(job, &task->b);
    /* A sum keeps both patterns whatever its factors. A product does not look at C for a 0. */
    if (task->c.batches && (!task->b.batches || task->beta.value != 0))
        work.c = entries_index(job, &task->c);
    if (!job_check(job, &task->d, JOB_ALL_PARTS))
        return;
    if (task->d.count > 0)
        work.result.expected = task->d.count;
    work.report.products = make_slots(&work, job);
    /* A product may be far too large to hold, which the program learns from its count. */
    bool only_counts = task->b.batches && task->d.count == MATRIX_ANY_COUNT;
    for (int64_t row = 0; row < work.a.rows && job_goes_on(job); row++) {
        combine_row(&work, task, row);
        if (only_counts) {
            work.dropped += work.result.count;
            work.result.count = 0;
        } else if (task->b.batches && work.result.count > task->d.count) {
            break;
        }
    }
    work.report.answer = work.dropped;
    if (only_counts && task->report)
        *task->report = work.report;
    else
        entries_write(&work.result);
}

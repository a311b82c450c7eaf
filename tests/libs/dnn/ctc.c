/* The CTC loss, against a sum over all paths. */
#include <math.h>

#include "support.h"

enum {
    STEPS = 4,
    BATCH = 4,
    CLASSES = 3,
};

/* The second sample has no labels, and the last is too short, since a repeat needs a blank. */
static const struct lists {
    int labels[7], counts[BATCH], lengths[BATCH];
} lists = {{1, 2, 2, 2, 1, 1, 2}, {2, 0, 2, 3}, {4, 3, 3, 3}};

/* Whether a path, whose digits are its classes, gives the labels. */
static bool spells(int path, int steps, const int *labels, int count)
{
    int found = 0;
    for (int before = 0; steps--; before = path % CLASSES, path /= CLASSES)
        if (path % CLASSES && path % CLASSES != before &&
            (found == count || labels[found++] != path % CLASSES))
            return false;
    return found == count;
}

/* Returns the probability of the labels. `x` and `dx` point to the sample's first step. */
static double score(const double *x, double *dx, int steps, const int *labels, int count)
{
    double p[STEPS][CLASSES], through[STEPS][CLASSES] = {0}, total = 0;
    for (int t = 0; t < steps; t++, x += BATCH * CLASSES)
        for (int c = 0; c < CLASSES; c++)
            p[t][c] = exp(x[c]) / (exp(x[0]) + exp(x[1]) + exp(x[2]));
    for (int path = 0; path < pow(CLASSES, steps); path++) {
        double weight = spells(path, steps, labels, count);
        for (int t = 0, rest = path; t < steps; t++, rest /= CLASSES)
            weight *= p[t][rest % CLASSES];
        for (int t = 0, rest = path; t < steps; t++, rest /= CLASSES)
            through[t][rest % CLASSES] += weight;
        total += weight;
    }
    for (int t = 0; dx && t < STEPS; t++, dx += BATCH * CLASSES)
        for (int c = 0; c < CLASSES; c++)
            dx[c] = t < steps && total > 0 ? p[t][c] - through[t][c] / total : 0;
    return total;
}

static void run(void *ctc, bool is_on_host, const struct array *x, const struct array *dx,
                const struct array *costs)
{
    struct lists *room = DOUBLES(1, 1, sizeof lists).data;
    size_t size;
    if (!is_on_host) {
        OK(driver.cuMemcpyHtoD_v2((CUdeviceptr)room, &lists, sizeof lists));
        OK(cudnnCTCLoss_v8(handle, 0, ctc, BOTH(*x), room->labels, room->counts, room->lengths,
                           costs->data, BOTH(*dx), 0, NULL));
        return;
    }
    OK(cudnnGetCTCLossWorkspaceSize(handle, x->descriptor, dx->descriptor, lists.labels,
                                    lists.counts, lists.lengths, 0, ctc, &size));
    struct lists own = lists;
    OK(cudnnCTCLoss(handle, BOTH(*x), own.labels, own.counts, own.lengths, costs->data, BOTH(*dx),
                    0, ctc, room, size));
    own.labels[0] = CLASSES;
    IS_BAD(cudnnCTCLoss(handle, BOTH(*x), own.labels, own.counts, own.lengths, costs->data,
                        BOTH(*dx), 0, ctc, room, size));
}

void test_ctc(void)
{
    void *ctc;
    OK(cudnnCreateCTCLossDescriptor(&ctc));
    for (int round = 0; round < 4; round++) {
        bool skips = round % 2;
        struct array x = DOUBLES(STEPS, BATCH, CLASSES), dx = DOUBLES(STEPS, BATCH, CLASSES),
                     costs = DOUBLES(1, 1, BATCH);
        OK(cudnnSetCTCLossDescriptor_v9(ctc, DNN_DATA_DOUBLE, DNN_LOSS_NORMALIZATION_SOFTMAX, skips,
                                        3));
        run(ctc, round / 2, &x, &dx, &costs);
        const int *labels = lists.labels;
        for (int n = 0; n < BATCH; labels += lists.counts[n++]) {
            double *gradient = skips && n == BATCH - 1 ? NULL : dx.values + n * CLASSES;
            double p =
                score(x.values + n * CLASSES, gradient, lists.lengths[n], labels, lists.counts[n]);
            CHECK((p > 0) == (n < BATCH - 1));
            costs.values[n] = p > 0 ? -log(p) : 0;
        }
        expect(&costs);
        expect(&dx);
    }
    OK(cudnnDestroyCTCLossDescriptor(ctc));
    sweep();
}

/*
 * Decides which brief launches are measured by themselves. Only those renew the forecasts by which
 * the runs are charged, so they are picked at random, and more often once a run has surprised. One
 * thread at a time.
 */
#ifndef KERF_SHARE_COMPUTE_SAMPLER_H
#define KERF_SHARE_COMPUTE_SAMPLER_H

#include <stdbool.h>
#include <stdint.h>

struct sampler {
    uint64_t random;
    uint64_t until_single; /* launches */
    uint64_t mean_ns;      /* of all recent launches */
    int64_t budget;        /* launches in runs that have not yet paid for a doubt's singles */
};

void sampler_init(struct sampler *sampler, uint64_t seed);

/* For a brief launch: how many a run that starts with it may hold, or 0 to measure it alone. */
unsigned sampler_run_length(struct sampler *sampler);

/* Takes note of launches that took `ns` together. */
void sampler_count(struct sampler *sampler, uint64_t launches, uint64_t ns);

/* A launch has been measured alone because of a doubt. */
void sampler_count_doubted(struct sampler *sampler);

/* After a run that may have hidden a long launch: how many of each kind to measure alone. */
unsigned sampler_doubt(const struct sampler *sampler, bool surely);

#endif

#include "share/compute/sampler.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"

#define RUN_LAUNCHES 512
/* The mean distance between two launches that are picked. */
#define PICKED_EVERY 2048
/* Where launches are this long on average, measuring each costs under 5%. */
#define LONG_MEAN_NS (100 * NS_PER_US)
#define MEAN_OF 16
/* One long wait must not decide the mean. */
#define COUNTED_MOST_NS NS_PER_MS
/* A doubt has a few measured alone. As far as the budget goes, it has enough to find a rare one. */
#define SINGLES_FEW 2
#define SINGLES_MANY 256
#define LAUNCHES_A_SINGLE 512
#define BUDGET_MOST (2 * SINGLES_MANY * LAUNCHES_A_SINGLE)

static void pick_next(struct sampler *sampler)
{
    sampler->random = hash_bytes(0, &sampler->random, sizeof sampler->random);
    sampler->until_single = PICKED_EVERY / 2 + sampler->random % PICKED_EVERY;
}

void sampler_init(struct sampler *sampler, uint64_t seed)
{
    *sampler = (struct sampler){.random = seed, .budget = BUDGET_MOST};
    pick_next(sampler);
}

unsigned sampler_run_length(struct sampler *sampler)
{
    if (sampler->mean_ns >= LONG_MEAN_NS)
        return 0;
    unsigned length = (unsigned)min_u64(sampler->until_single, RUN_LAUNCHES);
    if (!length)
        pick_next(sampler);
    return length;
}

void sampler_count(struct sampler *sampler, uint64_t launches, uint64_t ns)
{
    uint64_t each = min_u64(ns / launches, COUNTED_MOST_NS), weight = min_u64(launches, MEAN_OF);
    sampler->mean_ns = (sampler->mean_ns * (MEAN_OF - weight) + each * weight) / MEAN_OF;
    sampler->until_single -= min_u64(sampler->until_single, launches);
    if (sampler->budget < BUDGET_MOST)
        sampler->budget += (int64_t)launches;
}

void sampler_count_doubted(struct sampler *sampler)
{
    sampler->budget -= LAUNCHES_A_SINGLE;
}

unsigned sampler_doubt(const struct sampler *sampler, bool surely)
{
    return sampler->budget > 0 ? SINGLES_MANY : surely ? SINGLES_FEW : 0;
}

#include "share/compute/forecast.h"

/* Beside a launch of this length, the cost of two events is small. */
#define BRIEF_NS (200 * NS_PER_US)
/* After one that is not brief, so many are measured alone, and twice as many after each lapse. */
#define PROBATION 512U
#define FIRST_SINGLES 32
#define LAPSES_MOST 10
/* A length under this is believed at once: little is lost if it was a wait. */
#define BELIEVED_NS (2 * NS_PER_MS)
/* A launch that grows by less than this stays a surprise, which defers only a little. */
#define GROWTH_LEAST_NS (8 * NS_PER_MS)
#define WAITING_LEAST_NS (100 * NS_PER_MS)

/* The way that holds the key, or else the one that was used least lately. */
static unsigned way_of(const struct forecasts *forecasts, uint64_t key)
{
    const struct forecast *set = forecasts->entries[key % FORECAST_SETS];
    unsigned oldest = 0;
    for (unsigned way = 0; way < FORECAST_WAYS; way++) {
        if (set[way].key == key)
            return way;
        if (set[way].ended_at < set[oldest].ended_at)
            oldest = way;
    }
    return oldest;
}

struct forecast forecast_of(const struct forecasts *forecasts, uint64_t key)
{
    const struct forecast *entry = &forecasts->entries[key % FORECAST_SETS][way_of(forecasts, key)];
    return entry->key == key ? *entry : (struct forecast){0};
}

static bool are_alike(uint64_t a, uint64_t b)
{
    return max_u64(a, b) - min_u64(a, b) <= max_u64(a, b) / 10;
}

/*
 * A launch that waits for a peer gets shorter once we hold it back for what it owes, and one that
 * has work to do does not. So only a launch that was made after the last had ended is evidence.
 */
static bool has_grown(struct forecast *entry, uint64_t ns, uint64_t made_at)
{
    uint64_t over = ns - entry->usual_ns, before = entry->last_ns - entry->usual_ns;
    if (over >= GROWTH_LEAST_NS && entry->alike && are_alike(over, before))
        entry->alike += made_at >= entry->ended_at;
    else
        entry->alike = over >= GROWTH_LEAST_NS && over > 2 * before;
    return entry->alike == 3;
}

static bool learn_usual(struct forecast *entry, uint64_t ns, uint64_t made_at)
{
    if (ns < (entry->usual_ns ? entry->usual_ns : BELIEVED_NS)) {
        entry->usual_ns = ns;
        entry->alike = 0;
        return false;
    }
    if (!(entry->usual_ns ? has_grown(entry, ns, made_at) : are_alike(ns, entry->last_ns)))
        return false;
    entry->usual_ns = min_u64(ns, entry->last_ns);
    entry->alike = 0;
    return true;
}

static void publish(struct forecasts *forecasts, const struct forecast *entry, unsigned way)
{
    bool is_brief = entry->count == FORECAST_MEAN_OF && entry->doubts == forecasts->doubts &&
                    !entry->singles && entry->mean_ns < BRIEF_NS;
    atomic_store_explicit(&forecasts->brief[entry->key % FORECAST_SETS][way],
                          (entry->key & ~FORECAST_BRIEF_MASK) | (is_brief ? entry->mean_ns : 0),
                          memory_order_relaxed);
}

bool forecast_learn(struct forecasts *forecasts, uint64_t key, uint64_t ns, uint64_t made_at,
                    uint64_t ended_at)
{
    unsigned way = way_of(forecasts, key);
    struct forecast *entry = &forecasts->entries[key % FORECAST_SETS][way];
    ns = max_u64(ns, 1);
    if (entry->key != key)
        *entry =
            (struct forecast){.key = key, .doubts = forecasts->doubts, .singles = FIRST_SINGLES};
    bool by_nature = learn_usual(entry, ns, made_at);
    entry->count += entry->count < FORECAST_MEAN_OF;
    entry->mean_ns = (entry->mean_ns * (entry->count - 1) + ns) / entry->count;
    if (ns >= BRIEF_NS) {
        entry->lapses +=
            entry->worst_ns >= BRIEF_NS && !entry->on_probation && entry->lapses < LAPSES_MOST;
        entry->singles = PROBATION << entry->lapses;
        entry->on_probation = true;
    }
    entry->worst_ns = max_u64(entry->worst_ns, ns);
    entry->last_ns = ns;
    entry->ended_at = ended_at;
    publish(forecasts, entry, way);
    return by_nature;
}

void forecast_doubt(struct forecasts *forecasts, unsigned singles)
{
    forecasts->doubts++;
    forecasts->singles = singles;
    for (unsigned set = 0; set < FORECAST_SETS; set++)
        for (unsigned way = 0; way < FORECAST_WAYS; way++)
            atomic_store_explicit(&forecasts->brief[set][way], 0, memory_order_relaxed);
}

bool forecast_count_single(struct forecasts *forecasts, uint64_t key)
{
    unsigned way = way_of(forecasts, key);
    struct forecast *entry = &forecasts->entries[key % FORECAST_SETS][way];
    if (entry->key != key)
        return false;
    if (entry->doubts != forecasts->doubts)
        entry->singles = (unsigned)max_u64(entry->singles, forecasts->singles);
    entry->doubts = forecasts->doubts;
    bool for_doubt = entry->singles && !entry->on_probation;
    entry->singles -= entry->singles > 0;
    entry->on_probation &= entry->singles > 0;
    publish(forecasts, entry, way);
    return for_doubt;
}

bool forecast_waits(const struct forecast *forecast)
{
    return forecast->usual_ns &&
           forecast->worst_ns >= max_u64(WAITING_LEAST_NS, WAITING_FACTOR * forecast->usual_ns);
}

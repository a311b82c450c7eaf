#include "share/compute/rivals.h"

#define WEIGHT_LEAST (SETTING_ONE / 100)

uint64_t virtual_time_of(uint64_t ns, uint64_t weight)
{
    return (uint64_t)((double)ns * (double)SETTING_ONE / (double)max_u64(weight, WEIGHT_LEAST));
}

static void add_rival(struct rivals *rivals, const struct activity_record *rival,
                      const struct activity_record *own)
{
    bool busy = rival->state != ACTIVITY_IDLE, running = rival->state == ACTIVITY_RUNNING;
    bool first = rival->virtual_time == own->virtual_time
                     ? rival->tenant < own->tenant
                     : virtual_time_before(rival->virtual_time, own->virtual_time);
    bool behind = virtual_time_before(
        rival->virtual_time + virtual_time_of(QUANTUM_NS, own->weight), own->virtual_time);
    if (!rivals->present || busy > rivals->busy ||
        (busy == rivals->busy && virtual_time_before(rivals->latest, rival->virtual_time)))
        rivals->latest = rival->virtual_time;
    rivals->present = true;
    rivals->busy |= busy;
    rivals->governed |= rival->governed != 0;
    rivals->running |= running;
    rivals->outranked |= busy && first;
    rivals->must_yield |= (busy && behind) || (running && first);
    rivals->least_weight = min_u64(rivals->least_weight, rival->weight);
}

/* Processes mostly take their slots in the same order in both files, so the search starts there. */
static bool has_tenant(const struct activity *activity, size_t near, uint64_t tenant, uint64_t now)
{
    for (size_t step = 0; step < activity->count; step++) {
        const struct activity_record *record =
            &activity->copy.records[(near + step) % activity->count];
        if (record->tenant == tenant && activity_is_current(record, now))
            return true;
    }
    return false;
}

struct rivals rivals_survey(const struct activity *activity, const struct activity *known,
                            const struct activity_record *own, uint64_t now)
{
    struct rivals rivals = {.least_weight = own->weight};
    for (size_t slot = 0; slot < activity->count; slot++) {
        const struct activity_record *record = &activity->copy.records[slot];
        if ((int)slot == activity->slot || !activity_is_current(record, now))
            continue;
        if (record->tenant == own->tenant)
            rivals.sibling_running |= record->state == ACTIVITY_RUNNING;
        else if (!known || !has_tenant(known, slot, record->tenant, now))
            add_rival(&rivals, record, own);
    }
    return rivals;
}

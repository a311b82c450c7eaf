#include "share/ledger/watch.h"

#define WATCH_LASTS_NS (6 * NS_PER_S)
/* The newest spans have not been read yet. */
#define WATCH_LAG_NS (8 * NS_PER_MS)

double watch_busy_part(struct ledger_device *shared, uint64_t now, uint64_t window_ns)
{
    uint64_t end = now - WATCH_LAG_NS;
    atomic_raise(&shared->watched_until, now + WATCH_LASTS_NS);
    uint64_t busy = timeline_busy(&shared->timeline, end - min_u64(end, window_ns), end);
    return (double)min_u64(busy, window_ns) / (double)window_ns;
}

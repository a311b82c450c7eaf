#include "remote/server/absence.h"

#include <inttypes.h>
#include <stdio.h>

#include "remote/server/visits.h"

/* From one worker at a time. It is more than the threads that can each have sent a visit. */
#define MESSAGES_MAX 320
#define ABSENT "absent (stopped, asleep or cut off)"

struct absentees {
    size_t own, others;
    /* The oldest of the tenant's own. */
    uint64_t first;
};

static bool is_absent(const struct worker *worker)
{
    return !worker->stopped && worker->presence->state != PRESENCE_CONNECTED;
}

static bool is_monitor(const struct worker *worker)
{
    struct introduction introduction;
    presence_read_introduction(worker->presence, &introduction);
    return introduction.flags & INTRODUCTION_MONITOR;
}

/* With `asker`, only those that may hold device memory count. */
static struct absentees count(const struct workers *workers, const char *tenant,
                              const struct worker *asker)
{
    struct absentees found = {0};
    list_for_each (worker, &workers->list, struct worker, link) {
        if (worker == asker || !is_absent(worker) || (asker && is_monitor(worker)))
            continue;
        if (strcmp(worker->key.tenant, tenant) != 0)
            found.others++;
        else if (!found.own++)
            found.first = worker->number;
    }
    return found;
}

static void describe(struct absentees found, const char *others_matter_if,
                     char text[PRESENCE_TEXT_SIZE])
{
    char more[48] = "";
    if (found.own > 1)
        snprintf(more, sizeof more, ", like %zu more,", found.own - 1);
    if (found.own)
        snprintf(text, PRESENCE_TEXT_SIZE,
                 "client %" PRIu64 " of this tenant%s is " ABSENT
                 " and keeps what it holds; see 'kerf clients' and 'kerf kick'",
                 found.first, more);
    else if (found.others)
        snprintf(text, PRESENCE_TEXT_SIZE,
                 "%sother tenants have %zu " ABSENT
                 " client%s, which the server's administrator can end with 'kerf kick'",
                 others_matter_if, found.others, found.others > 1 ? "s" : "");
}

void absence_explain(const struct workers *workers, const char *tenant, bool others_count,
                     struct wire_error *refusal)
{
    char text[PRESENCE_TEXT_SIZE] = "";
    struct absentees found = count(workers, tenant, NULL);
    if (!others_count)
        found.others = 0;
    describe(found, "", text);
    if (*text)
        wire_fail(refusal, 0, "%s; %s", refusal->text, text);
}

void absence_publish(struct workers *workers)
{
    bool any = false;
    list_for_each (worker, &workers->list, struct worker, link) {
        /* A worker's first byte says that it has started. Later ones say to look at its presence.
         */
        for (int i = 0; i < MESSAGES_MAX && visits_take_message(workers, worker); i++)
            worker->review.has_started = true;
        any |= is_absent(worker);
    }
    list_for_each (worker, &workers->list, struct worker, link) {
        char text[PRESENCE_TEXT_SIZE] = "";
        if (any)
            describe(count(workers, worker->key.tenant, worker), "if the device is full: ", text);
        presence_store(worker->presence->absentees, text, sizeof text);
    }
}

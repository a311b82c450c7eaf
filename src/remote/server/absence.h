/*
 * Clients that are stopped, asleep or cut off keep their place and their memory for hours. Whoever
 * is refused meanwhile is told of them: of its own tenant's by number, and of others' only how
 * many.
 */
#ifndef KERF_REMOTE_SERVER_ABSENCE_H
#define KERF_REMOTE_SERVER_ABSENCE_H

#include "remote/server/workers.h"

/* Adds to a refusal of a new client of `tenant`, if absent clients may be its cause. */
void absence_explain(const struct workers *workers, const char *tenant, bool others_count,
                     struct wire_error *refusal);

/* Gives each worker the words for its refusals of memory. Call it when any has news. */
void absence_publish(struct workers *workers);

#endif

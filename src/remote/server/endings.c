#include "remote/server/endings.h"

#include <stdio.h>

void endings_add(struct endings *endings, const char *tenant, const uint8_t *session,
                 const char *cause)
{
    struct ending *ending = &endings->kept[endings->count++ % ENDINGS_KEPT];
    memcpy(ending->session, session, sizeof ending->session);
    snprintf(ending->tenant, sizeof ending->tenant, "%s", tenant);
    snprintf(ending->cause, sizeof ending->cause, "%.*s", SERVICE_CAUSE_SIZE - 1, cause);
}

bool endings_explain(const struct endings *endings, const char *tenant, const uint8_t *session,
                     struct wire_error *words)
{
    for (size_t i = 0; i < min_u64(endings->count, ENDINGS_KEPT); i++) {
        const struct ending *ending = &endings->kept[i];
        if (memcmp(ending->session, session, sizeof ending->session) == 0 &&
            strcmp(ending->tenant, tenant) == 0) {
            wire_fail(words, 0, "the session was ended: %s", ending->cause);
            return true;
        }
    }
    return false;
}

/* Why the latest sessions ended, for clients that were away at the time and try to resume. */
#ifndef KERF_REMOTE_SERVER_ENDINGS_H
#define KERF_REMOTE_SERVER_ENDINGS_H

#include "remote/wire/handshake.h"
#include "remote/wire/service_host.h"

#define ENDINGS_KEPT 1024

/* All zero is empty. */
struct endings {
    size_t count;
    struct ending {
        uint8_t session[SESSION_ID_SIZE];
        char tenant[TENANT_NAME_SIZE];
        char cause[SERVICE_CAUSE_SIZE];
    } kept[ENDINGS_KEPT];
};

void endings_add(struct endings *endings, const char *tenant, const uint8_t *session,
                 const char *cause);
/* Words for the client. False, with `words` as they were, where the end is not remembered. */
bool endings_explain(const struct endings *endings, const char *tenant, const uint8_t *session,
                     struct wire_error *words);

#endif

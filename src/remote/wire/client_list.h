/* The answer to WIRE_ASK_CLIENTS. No state; any thread. */
#ifndef KERF_REMOTE_WIRE_CLIENT_LIST_H
#define KERF_REMOTE_WIRE_CLIENT_LIST_H

#include "remote/wire/introduction.h"
#include "remote/wire/key.h"
#include "remote/wire/presence.h"

#define CLIENT_ADDRESS_SIZE 64
#define CLIENT_HOLDINGS_MAX 64

/* These two are laid out as on the wire. Each text ends in a NUL. */
struct client_holding {
    char uuid[48];
    uint64_t memory;
};

struct client_entry {
    uint64_t number;
    uint64_t age_ms, idle_ms;
    /* An enum presence_state. */
    uint32_t state;
    uint32_t holding_count;
    char tenant[TENANT_NAME_SIZE];
    char address[CLIENT_ADDRESS_SIZE];
    struct introduction introduction;
    /* Only those that are in use travel. */
    struct client_holding holdings[CLIENT_HOLDINGS_MAX];
};

struct client_cursor {
    const uint8_t *next;
    size_t left;
};

/* Returns the end of what it wrote, which is at most 4 bytes longer than an entry. */
uint8_t *client_list_put(uint8_t *at, const struct client_entry *entry);
/* False at the end, or at bytes that do not decode, which stay in the cursor. */
bool client_list_next(struct client_cursor *cursor, struct client_entry *entry);

uint64_t client_entry_memory(const struct client_entry *entry);

#endif

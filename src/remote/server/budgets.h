/* The server's side of --host-memory: one budget for each tenant that has workers. */
#ifndef KERF_REMOTE_SERVER_BUDGETS_H
#define KERF_REMOTE_SERVER_BUDGETS_H

#include "base/list.h"
#include "remote/server/server.h"
#include "remote/wire/protocol.h"

/* A worker's part in its tenant's budget. */
struct budget_seat {
    struct budget *budget;
    unsigned slot;
};

/*
 * Finds or adds the budget of settings->tenant in `budgets`; without a name, a worker has its own.
 * Fails where the tenant has no room left.
 */
int budget_join(struct list *budgets, struct budget_seat *seat,
                const struct server_options *options, const struct settings *settings,
                struct wire_error *error);
/* After the worker has ended. */
void budget_leave(struct budget_seat *seat);

/* Gives all of the tenant's workers the limit in `settings`, from their next request on. */
void budget_revise(const struct budget_seat *seat, const struct server_options *options,
                   const struct settings *settings);

/* In the worker's process: lets the seat outlast exec. 0 or -1. */
int budget_pass_on(const struct budget_seat *seat);

#endif

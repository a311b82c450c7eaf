/* What the commands that ask a server share: their flags, and the asking. */
#ifndef KERF_CLI_ASKING_H
#define KERF_CLI_ASKING_H

#include "cli/cli.h"
#include "remote/wire/inquiry.h"

/* From flags. Where one is not given, its variable counts. */
struct asking {
    const char *server, *key;
    bool no_tls;
};

struct cli_flags asking_flags(struct asking *asking);

/* 0, or a negative errno that `error` explains. The caller frees the answer's data. */
int asking_ask(const struct asking *asking, struct question question, struct inquiry_answer *answer,
               struct wire_error *error);

/* Whether each server in KERF_DEVICE would admit a client. 0, or after a message CLI_FAILURE. */
int asking_check_servers(void);

#endif

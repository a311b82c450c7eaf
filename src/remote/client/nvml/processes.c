#include "remote/client/nvml/processes.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "remote/wire/client_list.h"
#include "remote/wire/inquiry.h"

/* Linux gives out no id from here on, so a monitor cannot take these for local processes. */
#define FOREIGN_PIDS (UINT32_C(1) << 22)
/* A server answers only so many of a tenant's questions at once. */
#define TRIES 20
#define RETRY_NS (50 * NS_PER_MS)

static uint32_t pid_of(const struct client_entry *client, uint64_t own_space)
{
    bool is_local = own_space && client->introduction.pid_space == own_space;
    return is_local ? client->introduction.pid : FOREIGN_PIDS + client->number % FOREIGN_PIDS;
}

static int ask(const struct session_options *server, struct inquiry_answer *answer)
{
    struct wire_error error;
    for (int tries = 1;; tries++) {
        int status =
            inquiry_ask(server, (struct question){.kind = WIRE_ASK_CLIENTS}, answer, &error);
        if (status != -EBUSY || tries == TRIES)
            return status;
        clock_sleep_until(clock_now_ns() + RETRY_NS);
    }
}

int processes_read(const struct session_options *server, struct nvml_figures *figures)
{
    struct inquiry_answer answer;
    int status = ask(server, &answer);
    struct client_cursor cursor = {answer.data, answer.size};
    uint64_t own_space = introduction_pid_space();
    /* A Unix socket shows every tenant's clients, and its own are those without one. */
    bool is_keyless = strncmp(server->address, "unix:", strlen("unix:")) == 0;
    size_t room = 0;
    for (struct client_entry client; !status && client_list_next(&cursor, &client);) {
        if ((client.introduction.flags & INTRODUCTION_MONITOR) || (is_keyless && client.tenant[0]))
            continue;
        for (size_t i = 0; !status && i < client.holding_count; i++) {
            if (strcmp(client.holdings[i].uuid, figures->uuid) != 0 ||
                (status = ARRAY_RESERVE(figures->processes, room, figures->process_count + 1)))
                continue;
            figures->processes[figures->process_count++] = (struct nvml_process){
                .pid = pid_of(&client, own_space), .memory = client.holdings[i].memory};
        }
    }
    free(answer.data);
    return status ? status : cursor.left ? -EBADMSG : 0;
}

/* kerf clients: a server's clients, as a table or as JSON. */
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#include "base/diag.h"
#include "base/size.h"
#include "cli/asking.h"
#include "cli/top.h"
#include "remote/wire/client_list.h"

#define JSON_VERSION 1
#define TIME_TEXT_MAX 32
#define ROW "%6s  %-*s  %-*s  %9s  %9s  %10s  %-12s  %7s  %s%s\n"

static char *format_time(uint64_t milliseconds, char text[TIME_TEXT_MAX])
{
    uint64_t seconds = milliseconds / 1000;
    snprintf(text, TIME_TEXT_MAX, "%" PRIu64 ":%02u:%02u", seconds / 3600,
             (unsigned)(seconds / 60 % 60), (unsigned)(seconds % 60));
    return text;
}

static char *shown_or_dash(const char *text, char shown[TOP_PRINTABLE_MAX])
{
    return top_printable(*text ? text : "-", shown);
}

static void print_table(struct client_cursor all)
{
    char tenant[TOP_PRINTABLE_MAX], address[TOP_PRINTABLE_MAX], command[TOP_PRINTABLE_MAX];
    struct client_entry client;
    int tenants = strlen("TENANT"), addresses = strlen("ADDRESS");
    for (struct client_cursor cursor = all; client_list_next(&cursor, &client);) {
        tenants = (int)max_u64(tenants, strlen(shown_or_dash(client.tenant, tenant)));
        addresses = (int)max_u64(addresses, strlen(shown_or_dash(client.address, address)));
    }
    printf(ROW, "CLIENT", tenants, "TENANT", addresses, "ADDRESS", "AGE", "IDLE", "MEMORY", "LINK",
           "PID", "", "COMMAND");
    while (client_list_next(&all, &client)) {
        const struct introduction *said = &client.introduction;
        char number[24], pid[16] = "-", age[TIME_TEXT_MAX], idle[TIME_TEXT_MAX];
        char memory[SIZE_TEXT_MAX];
        snprintf(number, sizeof number, "%" PRIu64, client.number);
        if (said->pid)
            snprintf(pid, sizeof pid, "%" PRIu32, said->pid);
        printf(ROW, number, tenants, shown_or_dash(client.tenant, tenant), addresses,
               shown_or_dash(client.address, address), format_time(client.age_ms, age),
               format_time(client.idle_ms, idle), size_format(client_entry_memory(&client), memory),
               presence_state_text(client.state), pid,
               said->flags & INTRODUCTION_MONITOR ? "(NVML) " : "",
               shown_or_dash(said->command, command));
    }
}

static json_t *text_or_null(const char *text)
{
    return *text ? top_json_text(text) : json_null();
}

static json_int_t integer(uint64_t value)
{
    return (json_int_t)min_u64(value, INT64_MAX);
}

static json_t *describe(const struct client_entry *client)
{
    const struct introduction *said = &client->introduction;
    json_t *devices = json_array();
    for (size_t i = 0; i < client->holding_count; i++)
        json_array_append_new(devices,
                              json_pack("{so sI}", "uuid", top_json_text(client->holdings[i].uuid),
                                        "memory", integer(client->holdings[i].memory)));
    return json_pack("{sI so so so so sb sf sf sI ss so}", "id", integer(client->number), "tenant",
                     text_or_null(client->tenant), "address", top_json_text(client->address), "pid",
                     said->pid ? json_integer(said->pid) : json_null(), "command",
                     text_or_null(said->command), "monitor",
                     (said->flags & INTRODUCTION_MONITOR) != 0, "age_seconds",
                     (double)client->age_ms / 1000, "idle_seconds", (double)client->idle_ms / 1000,
                     "memory", integer(client_entry_memory(client)), "link",
                     presence_state_text(client->state), "devices", devices);
}

static bool print_json(struct client_cursor cursor)
{
    json_t *clients = json_array();
    for (struct client_entry client; client_list_next(&cursor, &client);)
        json_array_append_new(clients, describe(&client));
    json_t *all = json_pack("{si so}", "version", JSON_VERSION, "clients", clients);
    /* As ASCII, since JSON lets the control characters above 127 through to a terminal. */
    bool printed = all && json_dumpf(all, stdout, JSON_REAL_PRECISION(10) | JSON_ENSURE_ASCII) == 0;
    json_decref(all);
    putchar('\n');
    return printed;
}

static bool decodes(struct client_cursor cursor)
{
    for (struct client_entry client; client_list_next(&cursor, &client);)
        continue;
    return !cursor.left;
}

static int run_clients(const struct cli_command *command, int argc, char **argv)
{
    struct asking asking = {0};
    bool json = false;
    const struct cli_flag flag = {.name = "json", .help = "print them as JSON", .on = &json};
    const struct cli_flags groups[] = {asking_flags(&asking),
                                       {.title = "Options", .flags = &flag, .count = 1}};
    char **operands = cli_parse(command, groups, ARRAY_SIZE(groups), CLI_FLAGS_ANYWHERE, argv);
    if (operands[0])
        return cli_usage_error(command, "unexpected '%s'; an address follows --server", *operands);
    if (!asking.server)
        return cli_usage_error(command, "give the server with --server ADDRESS");

    struct inquiry_answer answer;
    struct wire_error error;
    int status = asking_ask(&asking, (struct question){.kind = WIRE_ASK_CLIENTS}, &answer, &error);
    struct client_cursor clients = {answer.data, answer.size};
    if (!status && !decodes(clients))
        status = wire_fail(&error, 1, "%s: the server's answer is malformed", asking.server);
    if (status)
        diag("%s", error.text);
    else if (json)
        status = !print_json(clients);
    else
        print_table(clients);
    free(answer.data);
    return cli_finish(status ? CLI_FAILURE : 0);
}

static const struct cli_command clients_command = {
    .name = "clients",
    .operands = "--server ADDRESS [--json]",
    .summary = "List a server's clients",
    .details =
        "LINK is connected, silent (stopped, asleep or cut off) or disconnected. IDLE is the\n"
        "time since the last request or answer. kerf kick ends a client by its number.",
    .run = run_clients,
};
CLI_COMMAND(clients_command);

/* kerf kick: ends one session on a server. */
#include <errno.h>
#include <stdlib.h>

#include "base/diag.h"
#include "cli/asking.h"

static int run_kick(const struct cli_command *command, int argc, char **argv)
{
    struct asking asking = {0};
    struct cli_flags group = asking_flags(&asking);
    char **operands = cli_parse(command, &group, 1, CLI_FLAGS_ANYWHERE, argv);
    if (!asking.server)
        return cli_usage_error(command, "give the server with --server ADDRESS");
    if (!operands[0] || operands[1])
        return cli_usage_error(command, "give one client's number, from kerf clients");
    const char *number = operands[0];
    errno = 0;
    struct question question = {WIRE_ASK_KICK, .subject = strtoull(number, NULL, 10)};
    if (errno || !*number || number[strspn(number, "0123456789")])
        return cli_usage_error(command, "'%s' is not a client's number", number);

    struct inquiry_answer answer;
    struct wire_error error;
    int status = asking_ask(&asking, question, &answer, &error);
    free(answer.data);
    if (status)
        diag("%s", error.text);
    return status ? CLI_FAILURE : 0;
}

static const struct cli_command kick_command = {
    .name = "kick",
    .operands = "--server ADDRESS CLIENT",
    .summary = "End a client's session on a server",
    .details = "CLIENT is a number from kerf clients. The command returns when that client's\n"
               "memory is free. The program's calls fail from then on, and it is told why.",
    .run = run_kick,
};
CLI_COMMAND(kick_command);

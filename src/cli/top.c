/* kerf top: the command, and its live view of a terminal. */
#include "cli/top.h"

#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "cli/asking.h"

#define REFRESH_MS 1000
#define LIVE_WINDOW_NS (1000 * NS_PER_MS)

#define ENTER_SCREEN "\033[?1049h\033[?25l"
#define LEAVE_SCREEN "\033[?25h\033[?1049l"
#define KEY_DOWN "\033[B"
#define KEY_UP "\033[A"

struct screen {
    const struct asking *asking;
    struct termios saved;
    bool has_keys;
    unsigned rows;
    int first_line; /* at the top of the screen */
};

static volatile sig_atomic_t caught;

static void catch_signal(int number)
{
    caught = number;
}

static struct top_style style_of_stdout(unsigned *rows)
{
    struct winsize size = {0};
    const char *term = getenv("TERM"), *plain = getenv("NO_COLOR");
    bool terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0;
    *rows = size.ws_row ? size.ws_row : 24;
    return (struct top_style){
        .columns = size.ws_col ? size.ws_col : UINT_MAX / 2,
        .colour = terminal && !(plain && *plain) && term && strcmp(term, "dumb") != 0,
        .unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0,
    };
}

/* Where that fails, the snapshot's one problem says why. */
static void take_from_server(struct top_snapshot *snapshot, const struct asking *asking)
{
    struct inquiry_answer answer;
    struct wire_error error;
    *snapshot = (struct top_snapshot){0};
    int status = asking_ask(asking, (struct question){.kind = WIRE_ASK_TOP}, &answer, &error);
    if (!status && !top_read_json(snapshot, answer.data, answer.size))
        status = wire_fail(&error, 1, "%s: the server's answer is malformed", asking->server);
    free(answer.data);
    snapshot->is_unknown = status;
    if (status && (snapshot->problems = malloc(sizeof *snapshot->problems)))
        problem_set(&snapshot->problems[snapshot->problem_count++], 0, "%s", error.text);
}

static int show_once(const struct asking *asking, bool json)
{
    struct top_snapshot snapshot;
    unsigned rows;
    if (asking->server)
        take_from_server(&snapshot, asking);
    else
        top_take_measured(&snapshot, NULL);
    if (snapshot.is_unknown) {
        diag("%s", snapshot.problem_count ? snapshot.problems->text : "out of memory");
        top_free(&snapshot);
        return CLI_FAILURE;
    }
    struct top_style style = style_of_stdout(&rows);
    bool shown = true;
    if (json)
        shown = top_print_json(stdout, &snapshot);
    else
        top_print(stdout, &snapshot, &style);
    top_free(&snapshot);
    return cli_finish(shown ? 0 : CLI_FAILURE);
}

static void enter_screen(struct screen *screen)
{
    screen->has_keys = tcgetattr(STDIN_FILENO, &screen->saved) == 0;
    struct termios raw = screen->saved;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    if (screen->has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    fputs(ENTER_SCREEN, stdout);
}

static void leave_screen(const struct screen *screen)
{
    fputs(LEAVE_SCREEN, stdout);
    fflush(stdout);
    if (screen->has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &screen->saved);
}

static void draw_lines(struct screen *screen, const char *text, unsigned columns)
{
    int lines = 0, room = (int)max_u64(screen->rows, 2) - 1;
    for (const char *next = text; (next = strchr(next, '\n')); next++)
        lines++;
    if (screen->first_line > lines - room)
        screen->first_line = lines - room;
    if (screen->first_line < 0)
        screen->first_line = 0;

    /* Each line is cleared first: after a full one, clearing would take its last character. */
    fputs("\033[H", stdout);
    for (int line = 0; line < lines && line < screen->first_line + room; line++) {
        int length = (int)strcspn(text, "\n") + 1;
        if (line >= screen->first_line)
            printf("\033[K%.*s", length, text);
        text += length;
    }
    char footer[96] = "q quits";
    if (lines > room)
        snprintf(footer, sizeof footer, "q quits, arrows and space scroll: lines %d-%d of %d",
                 screen->first_line + 1, screen->first_line + room, lines);
    printf("\033[J\033[%u;1H\033[7m%.*s\033[0m", screen->rows, (int)columns - 1, footer);
    fflush(stdout);
}

static void draw(struct screen *screen)
{
    struct top_snapshot snapshot;
    struct top_style style = style_of_stdout(&screen->rows);
    char *text = NULL;
    size_t length;
    FILE *page = open_memstream(&text, &length);
    if (!page)
        return;
    if (screen->asking->server)
        take_from_server(&snapshot, screen->asking);
    else
        top_take(&snapshot, LIVE_WINDOW_NS);
    top_print(page, &snapshot, &style);
    top_free(&snapshot);
    if (fclose(page) == 0)
        draw_lines(screen, text, style.columns);
    free(text);
}

/* Waits for a key, a signal or the next refresh. False where the user quits. */
static bool take_keys(struct screen *screen)
{
    struct pollfd input = {.fd = screen->has_keys ? STDIN_FILENO : -1, .events = POLLIN};
    char keys[64] = "";
    if (poll(&input, 1, REFRESH_MS) <= 0)
        return true;
    if (read(STDIN_FILENO, keys, sizeof keys - 1) <= 0 || strpbrk(keys, "qQ\004"))
        return false;
    int page = (int)screen->rows - 1;
    if (strstr(keys, KEY_DOWN) || strchr(keys, 'j'))
        screen->first_line++;
    if (strstr(keys, KEY_UP) || strchr(keys, 'k'))
        screen->first_line--;
    if (strstr(keys, "\033[6~") || strchr(keys, ' '))
        screen->first_line += page;
    if (strstr(keys, "\033[5~") || strchr(keys, 'b'))
        screen->first_line -= page;
    return true;
}

static int show_live(const struct asking *asking)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    struct screen screen = {.asking = asking};
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = catch_signal}, NULL);
    enter_screen(&screen);
    do {
        int number = caught;
        caught = 0;
        if (number == SIGTSTP) {
            leave_screen(&screen);
            raise(SIGSTOP);
            enter_screen(&screen);
        } else if (number && number != SIGWINCH) {
            break;
        }
        draw(&screen);
    } while (caught || take_keys(&screen));
    leave_screen(&screen);
    return cli_finish(0);
}

static int run_top(const struct cli_command *command, int argc, char **argv)
{
    bool once = false, json = false;
    const struct cli_flag flags[] = {
        {.name = "once", .help = "print the view once (the default off a terminal)", .on = &once},
        {.name = "json", .help = "print it once, as JSON", .on = &json},
    };
    struct asking asking = {0};
    const struct cli_flags groups[] = {
        {.title = "Options", .flags = flags, .count = ARRAY_SIZE(flags)}, asking_flags(&asking)};
    char **operands = cli_parse(command, groups, ARRAY_SIZE(groups), CLI_FLAGS_ANYWHERE, argv);
    if (operands[0])
        return cli_usage_error(command, "unexpected \"%s\"", operands[0]);
    if (!asking.server && (asking.key || asking.no_tls))
        return cli_usage_error(command, "--key and --no-tls need --server ADDRESS");
    setlocale(LC_CTYPE, "");
    const char *term = getenv("TERM");
    bool live = !once && !json && isatty(STDOUT_FILENO) && !(term && strcmp(term, "dumb") == 0);
    return live ? show_live(&asking) : show_once(&asking, json);
}

static const struct cli_command top_command = {
    .name = "top",
    .operands = "[--once] [--json] [--server ADDRESS]",
    .summary = "Show tenants, their processes, use and limits",
    .details = "It shows your own tenants, and to root everybody's. Each bar ends at the tenant's\n"
               "limit, or at the whole device where there is none.\n",
    .run = run_top,
};
CLI_COMMAND(top_command);

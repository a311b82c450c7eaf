#include "share/settings/settings_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "share/settings/values.h"

#define BLANKS " \t"
#define LINE_MAX_LENGTH (SETTING_TEXT_MAX + 128)
#define UTF8_NO_BREAK_SPACE "\xc2\xa0"

static char *skip_blanks(char *text)
{
    return text + strspn(text, BLANKS);
}

static bool is_comment(const char *text)
{
    return !*text || *text == '#' || *text == ';';
}

/*
 * Cuts a value from its quotes, or from a comment, and points `*comment` behind the comment's sign
 * where that is a semicolon. NULL where the quotes are wrong.
 */
static char *cut_value(char *text, char **comment)
{
    bool is_quoted = *text == '"' || *text == '\'';
    char *end = is_quoted ? strchr(text + 1, *text) : text;
    if (!end)
        return NULL;
    char *next = is_quoted ? skip_blanks(end + 1) : text;
    for (; !is_quoted && !is_comment(next); next = skip_blanks(end))
        end = next + strcspn(next, BLANKS);
    if (!is_comment(next))
        return NULL;
    *comment = *next == ';' ? next + 1 : NULL;
    *end = '\0';
    return text + is_quoted;
}

struct entry {
    const char *key;
    const char *value; /* NULL where its quotes are wrong */
    char sign;         /* '=', ':' or 0 */
    char *comment;     /* what follows a semicolon, or NULL */
};

static struct entry cut_entry(char *line)
{
    char *key = skip_blanks(line);
    /* Lines get pasted from shell scripts and command lines. */
    if (skip_name(key, "export "))
        key = skip_blanks(key + strlen("export "));
    key += strncmp(key, "--", 2) == 0 ? 2 : 0;

    char *key_end = key + strcspn(key, BLANKS "=:");
    char *rest = skip_blanks(key_end);
    struct entry entry = {.key = key, .sign = (char)(*rest == '=' || *rest == ':' ? *rest : 0)};
    entry.value = cut_value(skip_blanks(rest + (entry.sign != 0)), &entry.comment);
    *key_end = '\0';
    return entry;
}

/* -ENOKEY, without a problem, for a key that is not known. */
static int add_entry(struct gathering *gathering, const struct entry *entry,
                     struct problem *problem)
{
    int id = setting_find(entry->key);
    bool bare_switch = id >= 0 && !setting_table[id].argument && !entry->sign && !*entry->value;
    int error =
        gathering_add(gathering, entry->key, bare_switch ? "on" : entry->value, true, problem);
    if (!error && !bare_switch && !*entry->value)
        return problem_set(problem, -EINVAL, "%.64s: the value is missing", entry->key);
    return error;
}

/* People write `a = 1 ; b = 2` as in a shell. Taken as a comment, the second limit would be lost.
 */
static int check_comment(char *comment, struct problem *problem)
{
    while (comment) {
        struct gathering unused = {0};
        struct entry entry = cut_entry(comment);
        int error = entry.value ? add_entry(&unused, &entry, problem) : -ENOKEY;
        if (!error || (error != -ENOKEY && entry.sign == '='))
            return problem_set(problem, -EINVAL,
                               "%.64s follows a \";\", which starts a comment; give it a line of "
                               "its own, or put \"#\" before it",
                               entry.key);
        comment = entry.comment;
    }
    return 0;
}

static int read_line(struct gathering *gathering, char *line, struct problem *problem)
{
    if (is_comment(skip_blanks(line)))
        return 0;
    struct entry entry = cut_entry(line);
    if (!entry.value)
        return problem_set(problem, -EINVAL, "%.64s: the quotes do not enclose the whole value",
                           entry.key);
    int error = add_entry(gathering, &entry, problem);
    if (error == -ENOKEY)
        return problem_set(problem, -EINVAL,
                           "unknown key \"%.64s\"; the keys are the limits in `kerf run --help`",
                           entry.key);
    return error ? error : check_comment(entry.comment, problem);
}

static void blank_out(char *line, const char *character)
{
    while ((line = strstr(line, character)))
        memset(line, ' ', strlen(character));
}

static int take_line(struct gathering *gathering, const char *text, size_t length,
                     struct problem *problem)
{
    char line[LINE_MAX_LENGTH];
    size_t kept = min_u64(length, sizeof line - 1);
    if (memchr(text, '\0', length))
        return problem_set(problem, -EINVAL,
                           "this is not UTF-8 text; save it as UTF-8, not UTF-16");
    memcpy(line, text, kept);
    line[kept] = '\0';
    if (kept < length && *skip_blanks(line) != '#')
        return problem_set(problem, -EINVAL, "the line is longer than %zu bytes", kept);
    /* On any line, since files get joined, and lines get pasted from web pages. */
    blank_out(line, UTF8_BOM);
    blank_out(line, UTF8_NO_BREAK_SPACE);
    return read_line(gathering, line, problem);
}

struct settings_line settings_line_at(const char *text, size_t length)
{
    size_t end = 0;
    while (end < length && text[end] != '\n' && text[end] != '\r')
        end++;
    bool is_pair = end + 1 < length && text[end] == '\r' && text[end + 1] == '\n';
    return (struct settings_line){end, end + (end < length) + is_pair};
}

int settings_read_text(struct settings *settings, const char *text, size_t length,
                       const char *origin, struct problem *problem)
{
    struct gathering gathering = {0};
    struct problem cause;
    size_t start = 0;
    for (unsigned number = 1; start < length; number++) {
        struct settings_line line = settings_line_at(text + start, length - start);
        int error = take_line(&gathering, text + start, line.length, &cause);
        if (error)
            return problem_set(problem, error, "%s, line %u: %s", origin, number, cause.text);
        start += line.with_ending;
    }
    gathering_finish(&gathering, settings);
    return 0;
}

/* The number of bytes read, which is `room` where there may be more, or a negative errno. */
static ssize_t read_all(int file, char *text, size_t room)
{
    size_t length = 0;
    while (length < room) {
        ssize_t got = read(file, text + length, room - length);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -errno;
        length += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)length;
}

static int unreadable(const char *path, int error, struct problem *problem)
{
    return problem_set(problem, error, "cannot read the settings file %s: %s", path,
                       strerror(-error));
}

/* A link whose file has gone was meant to give limits, so it is not taken for the lack of any. */
static int unopenable(const char *path, struct problem *problem)
{
    int error = errno == ENOTDIR ? -ENOENT : -errno;
    char first;
    if (error == -ENOENT && readlink(path, &first, 1) > 0)
        return problem_set(problem, -ENOLINK,
                           "the settings file %s is a link to a file that does not exist", path);
    return unreadable(path, error, problem);
}

ssize_t settings_load_text(const char *path, char **text, struct problem *problem)
{
    *text = NULL;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (file < 0)
        return unopenable(path, problem);
    *text = malloc(SETTINGS_FILE_MAX + 1);
    ssize_t length = *text ? read_all(file, *text, SETTINGS_FILE_MAX + 1) : -ENOMEM;
    close(file);
    if (length > (ssize_t)SETTINGS_FILE_MAX)
        return problem_set(problem, -EFBIG, "%s: a settings file holds at most 64 KiB", path);
    return length < 0 ? unreadable(path, (int)length, problem) : length;
}

int settings_read_file(struct settings *settings, const char *path, struct problem *problem)
{
    char *text;
    ssize_t length = settings_load_text(path, &text, problem);
    int error = length < 0 || !text ? (int)length
                                    : settings_read_text(settings, text, length, path, problem);
    free(text);
    return error;
}

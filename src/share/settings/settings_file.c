/* The settings file: one "key = value" to a line. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "share/settings/values.h"

#define BLANKS " \t"
#define LINE_MAX_LENGTH (SETTING_TEXT_MAX + 128)
#define UTF8_BOM "\xef\xbb\xbf"
#define UTF8_NO_BREAK_SPACE "\xc2\xa0"

static char *skip_blanks(char *text)
{
    return text + strspn(text, BLANKS);
}

static bool is_comment(const char *text)
{
    return !*text || *text == '#' || *text == ';';
}

/* Cuts a value from its quotes, or from a comment. NULL where the quotes are wrong. */
static char *cut_value(char *text)
{
    if (*text == '"' || *text == '\'') {
        char *end = strchr(text + 1, *text);
        if (!end || !is_comment(skip_blanks(end + 1)))
            return NULL;
        *end = '\0';
        return text + 1;
    }
    char *end = text;
    for (char *word = text; !is_comment(word); word = skip_blanks(end))
        end = word + strcspn(word, BLANKS);
    *end = '\0';
    return text;
}

static int read_line(struct gathering *gathering, char *line, struct problem *problem)
{
    char *key = skip_blanks(line);
    if (is_comment(key))
        return 0;
    /* Lines get pasted from shell scripts and command lines. */
    if (skip_name(key, "export "))
        key = skip_blanks(key + strlen("export "));
    key += strncmp(key, "--", 2) == 0 ? 2 : 0;

    char *key_end = key + strcspn(key, BLANKS "=:");
    char *rest = skip_blanks(key_end);
    bool assigned = *rest == '=' || *rest == ':';
    char *value = cut_value(skip_blanks(rest + assigned));
    *key_end = '\0';
    if (!value)
        return problem_set(problem, -EINVAL, "%.64s: the quotes do not enclose the whole value",
                           key);

    int id = setting_find(key);
    bool bare_switch = id >= 0 && !setting_table[id].argument && !assigned && !*value;
    int error = gathering_add(gathering, key, bare_switch ? "on" : value, true, problem);
    if (!error && !bare_switch && !*value)
        return problem_set(problem, -EINVAL, "%.64s: the value is missing", key);
    if (error == -ENOKEY)
        return problem_set(problem, -EINVAL,
                           "unknown key \"%.64s\"; the keys are the limits in `kerf run --help`",
                           key);
    return error;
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

int settings_read_text(struct settings *settings, const char *text, size_t length,
                       const char *origin, struct problem *problem)
{
    struct gathering gathering = {0};
    struct problem cause;
    size_t start = 0;
    for (unsigned number = 1; start < length; number++) {
        size_t end = start;
        while (end < length && text[end] != '\n' && text[end] != '\r')
            end++;
        int error = take_line(&gathering, text + start, end - start, &cause);
        if (error)
            return problem_set(problem, error, "%s, line %u: %s", origin, number, cause.text);
        start = end + 1 + (end + 1 < length && text[end] == '\r' && text[end + 1] == '\n');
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

int settings_read_file(struct settings *settings, const char *path, struct problem *problem)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (file < 0)
        return unreadable(path, errno == ENOTDIR ? -ENOENT : -errno, problem);
    char *text = malloc(SETTINGS_FILE_MAX + 1);
    ssize_t length = text ? read_all(file, text, SETTINGS_FILE_MAX + 1) : -ENOMEM;
    close(file);

    int error;
    if (length < 0)
        error = unreadable(path, (int)length, problem);
    else if (length > (ssize_t)SETTINGS_FILE_MAX)
        error = problem_set(problem, -EFBIG, "%s: a settings file holds at most 64 KiB", path);
    else
        error = settings_read_text(settings, text, (size_t)length, path, problem);
    free(text);
    return error;
}

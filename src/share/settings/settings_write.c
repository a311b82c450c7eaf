#include "share/settings/settings_write.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/whole_file.h"
#include "share/settings/settings_file.h"

#define LINE_ROOM (SETTING_TEXT_MAX + 32)

static bool is_set(const struct settings *settings, enum setting_id id)
{
    return settings_format(settings, id, (char[SETTING_TEXT_MAX]){0});
}

/* Adds the line of a setting to `text`, if it is set. */
static int add_line(char *text, size_t *length, const struct settings *settings, enum setting_id id,
                    struct problem *problem)
{
    char value[SETTING_TEXT_MAX];
    if (!settings_format(settings, id, value))
        return 0;
    /* The file has no escapes. */
    const char *quote = strchr(value, '"') ? "'" : strpbrk(value, "'#; ") ? "\"" : "";
    if (*quote && strchr(value, *quote))
        return problem_set(problem, -EINVAL, "--%s cannot hold both kinds of quotes in a file",
                           setting_table[id].name);
    *length +=
        sprintf(text + *length, "%s = %s%s%s\n", setting_table[id].name, quote, value, quote);
    return 0;
}

static int unwritable(const char *path, int error, struct problem *problem)
{
    return error ? problem_set(problem, error, "cannot write %s: %s", path, strerror(-error)) : 0;
}

int settings_write_file(const struct settings *settings, const char *path, mode_t mode,
                        struct problem *problem)
{
    char text[SETTING_COUNT * LINE_ROOM];
    size_t length = 0;
    int error = 0;
    for (int id = 0; id < SETTING_COUNT && !error; id++)
        error = add_line(text, &length, settings, id, problem);
    return error ? error
                 : unwritable(path, whole_file_write(path, text, length, mode, true), problem);
}

static bool is_outdated(const char *line, size_t length, const struct settings *changes)
{
    struct settings own = {0};
    struct problem ignored;
    settings_read_text(&own, line, length, "", &ignored);
    for (int id = 0; id < SETTING_COUNT; id++)
        if (is_set(changes, id) && is_set(&own, id))
            return true;
    return false;
}

/* Drops the lines that `changes` outdates, and returns the new length. */
static size_t keep_lines(char *text, size_t length, const struct settings *changes)
{
    size_t kept = 0;
    for (size_t at = 0; at < length;) {
        struct settings_line line = settings_line_at(text + at, length - at);
        if (!is_outdated(text + at, line.length, changes)) {
            memmove(text + kept, text + at, line.with_ending);
            kept += line.with_ending;
        }
        at += line.with_ending;
    }
    return kept;
}

static int edit_text(char *text, size_t *length, const char *path, const struct settings *changes,
                     struct settings *result, struct problem *problem)
{
    int error = settings_read_text(result, text, *length, path, problem);
    settings_overlay(result, changes);
    *length = keep_lines(text, *length, changes);
    if (*length && !strchr("\r\n", text[*length - 1]))
        text[(*length)++] = '\n';
    for (int id = 0; id < SETTING_COUNT && !error; id++)
        if (is_set(changes, id))
            error = add_line(text, length, result, id, problem);
    return error || *length <= SETTINGS_FILE_MAX ? error : unwritable(path, -EFBIG, problem);
}

int settings_edit_file(const char *path, const struct settings *changes, const struct stat *model,
                       struct settings *result, struct problem *problem)
{
    char *old, target[PATH_MAX];
    ssize_t loaded = settings_load_text(path, &old, problem);
    size_t length = loaded > 0 ? (size_t)loaded : 0;
    char *text = realloc(old, length + 1 + (size_t)SETTING_COUNT * LINE_ROOM);
    if (!text) {
        free(old);
        return unwritable(path, -ENOMEM, problem);
    }
    *result = (struct settings){0};
    int error = loaded < 0 && loaded != -ENOENT
                    ? (int)loaded
                    : edit_text(text, &length, path, changes, result, problem);
    struct stat status;
    if (stat(path, &status))
        status = *model;
    /* A link stays one. */
    const char *file = realpath(path, target) ? target : path;
    if (!error)
        error = unwritable(path, whole_file_replace(file, text, length, &status), problem);
    free(text);
    return error;
}

#include "check/report/filter.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/diag.h"
#include "check/protocol.h"
#include "check/report/members.h"

#define LINE_MAX_BYTES 8192
#define HEADER "kerf-suppressions"
/* A file with this many wrong lines is not a suppression file. */
#define PROBLEMS_MAX 20

static bool matches(const char *pattern, const char *text)
{
    /* Names have brackets in them, which a pattern would take for a set. */
    return text && (!strcmp(pattern, text) || !fnmatch(pattern, text, 0));
}

/* Also by its name alone: "scale" for "void ops::scale<float>(float*)". */
static bool matches_function(const char *pattern, const char *signature)
{
    static const char anonymous[] = "(anonymous namespace)::";
    if (!signature)
        return false;
    const char *hidden = strstr(signature, anonymous), *name = signature;
    if (hidden && hidden <= signature + strcspn(signature, "<("))
        name = hidden + strlen(anonymous);
    char bare[LINE_MAX_BYTES];
    snprintf(bare, sizeof bare, "%.*s", (int)strcspn(name, "<("), name);
    const char *space = strrchr(bare, ' '), *colon = strrchr(bare, ':');
    return matches(pattern, signature) || matches(pattern, space ? space + 1 : bare) ||
           (colon && matches(pattern, colon + 1));
}

static bool matches_path(const char *pattern, const char *path)
{
    return path && (matches(pattern, path) || matches(pattern, basename(path)));
}

static bool by_kind(const char *pattern, const json_t *finding)
{
    return matches(pattern, member_text(finding, "kind"));
}

static bool by_kernel(const char *pattern, const json_t *finding)
{
    return matches_function(pattern, member_text(finding, "kernel")) ||
           matches(pattern, member_text(finding, "kernel_symbol"));
}

static bool by_file(const char *pattern, const json_t *finding)
{
    return matches_path(pattern, member_text(finding, "file"));
}

static bool by_line(const char *pattern, const json_t *finding)
{
    char line[24];
    snprintf(line, sizeof line, "%lld", member_number(finding, "line"));
    return json_object_get(finding, "line") && matches(pattern, line);
}

static bool by_space(const char *pattern, const json_t *finding)
{
    return matches(pattern, member_text(finding, "space"));
}

static bool by_name(const char *pattern, const json_t *finding)
{
    return matches(pattern, member_text(json_object_get(finding, "object"), "name"));
}

static bool by_padding(const char *pattern, const json_t *finding)
{
    return matches(pattern, json_is_true(json_object_get(finding, "padding")) ? "yes" : "no");
}

static bool in_stack(const char *pattern, const json_t *stack)
{
    for (size_t i = 0; i < json_array_size(stack); i++) {
        const json_t *frame = json_array_get(stack, i);
        if (matches_function(pattern, member_text(frame, "function")) ||
            matches_path(pattern, member_text(frame, "file")) ||
            matches_path(pattern, member_text(frame, "module")))
            return true;
    }
    return false;
}

static bool by_frame(const char *pattern, const json_t *finding)
{
    return in_stack(pattern, json_object_get(finding, "stack")) ||
           in_stack(pattern, json_object_get(json_object_get(finding, "object"), "allocated_at"));
}

static const struct field {
    const char *name;
    bool (*matches)(const char *pattern, const json_t *finding);
} fields[] = {
    {"kind", by_kind},   {"kernel", by_kernel}, {"file", by_file},   {"line", by_line},
    {"space", by_space}, {"name", by_name},     {"frame", by_frame}, {"padding", by_padding},
};

void filter_release(struct filter *filter)
{
    json_decref(filter->rules);
    json_decref(filter->only_kernels);
    json_decref(filter->skipped_kernels);
}

static bool names_a_kind(const char *pattern)
{
#define OR_MATCHES(constant, name, meaning) || matches(pattern, name)
    return false CHECK_KINDS(OR_MATCHES);
}

static char *skip_spaces(char *text)
{
    return text + strspn(text, " \t\r");
}

/* Reads FIELD=PATTERN at `*text` into `rule`, and moves on. Returns what is wrong, or NULL. */
static const char *parse_term(char **text, json_t *rule)
{
    size_t field = 0, length = strcspn(*text, "= \t");
    char *pattern = *text + length;
    if (*pattern++ != '=')
        return "expected FIELD=PATTERN";
    while (field < ARRAY_SIZE(fields) && (strlen(fields[field].name) != length ||
                                          strncmp(fields[field].name, *text, length) != 0))
        field++;
    if (field == ARRAY_SIZE(fields))
        return "the fields are kind, kernel, file, line, space, name, frame and padding";
    bool quoted = *pattern == '"';
    pattern += quoted;
    char *end = pattern + strcspn(pattern, quoted ? "\"" : " \t\r\n");
    if (quoted && !*end)
        return "a quotation mark is not closed";
    *text = *end ? end + 1 : end;
    *end = '\0';
    if (!*pattern)
        return "a pattern is empty";
    if (fields[field].matches == by_kind && !names_a_kind(pattern))
        return "there is no such kind of finding";
    return json_array_append_new(rule, json_pack("[is]", (int)field, pattern)) ? "it is not UTF-8"
                                                                               : NULL;
}

static const char *parse_rule(struct filter *filter, char *text)
{
    json_t *rule = json_array();
    const char *problem = NULL;
    while (!problem && *(text = skip_spaces(text)) && *text != '#')
        problem = parse_term(&text, rule);
    if (!problem && json_array_size(rule))
        json_array_append(filter->rules, rule);
    json_decref(rule);
    return problem;
}

void filter_init(struct filter *filter)
{
    *filter = (struct filter){json_array(), json_array(), json_array()};
    /* CUB works on whole tiles, and moves Thrust's partial results as whole words. */
    char built_in[][64] = {"kind=uninitialised-read space=shared kernel=*cub::*",
                           "kind=uninitialised-read space=shared file=*/cub/*",
                           "padding=yes frame=thrust::*temporary_allocator*"};
    for (size_t i = 0; i < ARRAY_SIZE(built_in); i++)
        parse_rule(filter, built_in[i]);
}

/* Gives LF for any line ending. */
static int next_byte(FILE *file)
{
    int byte = getc(file);
    if (byte != '\r')
        return byte;
    if ((byte = getc(file)) != '\n')
        ungetc(byte, file);
    return '\n';
}

/* Returns false at the end. `*problem` is set for a line that cannot be a rule. */
static bool read_line(FILE *file, char line[LINE_MAX_BYTES], size_t *budget, const char **problem)
{
    size_t length = 0;
    int byte = EOF;
    for (; *budget && (byte = next_byte(file)) != EOF && byte != '\n'; --*budget) {
        if (!byte)
            *problem = "it is not text";
        if (length + 1 < LINE_MAX_BYTES)
            line[length++] = (char)byte;
        else
            *problem = "it is longer than 8,191 bytes";
    }
    line[length] = '\0';
    if (!*budget)
        *problem = "the file is longer than 16 MiB";
    else if (byte == '\n')
        --*budget;
    return length || byte == '\n';
}

size_t filter_read(struct filter *filter, FILE *file, const char *name)
{
    char line[LINE_MAX_BYTES];
    size_t problems = 0, budget = SUPPRESSIONS_BYTES_MAX;
    const char *problem = NULL;
    for (size_t number = 1; read_line(file, line, &budget, &problem); number++, problem = NULL) {
        if (!strncmp(line, UTF8_BOM, strlen(UTF8_BOM)))
            memmove(line, line + strlen(UTF8_BOM), strlen(line) + 1 - strlen(UTF8_BOM));
        bool is_header = !strncmp(line, HEADER, strlen(HEADER));
        if (is_header && strtol(line + strlen(HEADER), NULL, 10) != SUPPRESSIONS_VERSION) {
            diag("%s:%zu: only version %d of the format is known; the rest of the file is ignored",
                 name, number, SUPPRESSIONS_VERSION);
            return problems + 1;
        }
        if (!problem && !is_header)
            problem = parse_rule(filter, line);
        if (problem)
            diag("%s:%zu: %s; this suppression is ignored", name, number, problem);
        if (problem && ++problems == PROBLEMS_MAX) {
            diag("%s: too much is wrong; the rest of the file is ignored", name);
            return problems;
        }
    }
    if (ferror(file))
        diag("%s: cannot read the suppressions: %s", name, strerror(errno));
    return problems + (ferror(file) != 0);
}

bool filter_add_kernel(struct filter *filter, const char *pattern, bool skip)
{
    return !json_array_append_new(skip ? filter->skipped_kernels : filter->only_kernels,
                                  json_string(pattern));
}

static bool rule_matches(const json_t *rule, const json_t *finding)
{
    for (size_t i = 0; i < json_array_size(rule); i++) {
        const json_t *term = json_array_get(rule, i);
        const struct field *field = &fields[json_integer_value(json_array_get(term, 0))];
        if (!field->matches(json_string_value(json_array_get(term, 1)), finding))
            return false;
    }
    return true;
}

static bool any_kernel_matches(const json_t *patterns, const json_t *finding)
{
    for (size_t i = 0; i < json_array_size(patterns); i++)
        if (by_kernel(json_string_value(json_array_get(patterns, i)), finding))
            return true;
    return false;
}

bool filter_hides(const struct filter *filter, const json_t *finding)
{
    for (size_t i = 0; i < json_array_size(filter->rules); i++)
        if (rule_matches(json_array_get(filter->rules, i), finding))
            return true;
    if (!member_text(finding, "kernel"))
        return false;
    return any_kernel_matches(filter->skipped_kernels, finding) ||
           (json_array_size(filter->only_kernels) &&
            !any_kernel_matches(filter->only_kernels, finding));
}

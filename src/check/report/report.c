#include "check/report/report.h"

#include <stdlib.h>

#include "base/saturate.h"
#include "check/protocol.h"
#include "check/report/members.h"
#include "check/report/symbols.h"
#include "check/report/text.h"

#define NOTES_MAX 1000
#define TRACE_START "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
#define TRACE_END "\n]}\n"

void report_init(struct report *report, FILE *text)
{
    *report = (struct report){.text = text,
                              .print_limit = SIZE_MAX,
                              .findings = json_array(),
                              .notes = json_array(),
                              .processes = json_array(),
                              .by_identity = json_object(),
                              .by_id = json_object(),
                              .symbol_cache = json_object()};
    filter_init(&report->filter);
}

void report_release(struct report *report)
{
    json_t *values[] = {report->findings,    report->notes, report->processes,
                        report->by_identity, report->by_id, report->symbol_cache};
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        json_decref(values[i]);
    filter_release(&report->filter);
}

static void add_note(struct report *report, const char *message)
{
    for (size_t i = 0; i < json_array_size(report->notes); i++)
        if (!strcmp(json_string_value(json_array_get(report->notes, i)), message))
            return;
    if (json_array_size(report->notes) == NOTES_MAX)
        return;
    json_array_append_new(report->notes, json_string(message));
    text_line(report->text, TEXT_PREFIX "note: %s", message);
    report->changed = true;
}

static void take_note(struct report *report, json_t *record)
{
    add_note(report, member_text_or(record, "message", ""));
}

static void write_trace_event(struct report *report, const json_t *event)
{
    fputs(report->trace_events++ ? ",\n" : TRACE_START, report->trace);
    /* Enough digits for microseconds to three places, and none of a double's noise. */
    json_dumpf(event, report->trace, JSON_COMPACT | JSON_REAL_PRECISION(16));
}

void report_close_trace(struct report *report, bool goes_on)
{
    long end = report->trace ? ftell(report->trace) : -1;
    if (!report->trace || (goes_on && end < 0))
        return;
    fputs(report->trace_events ? TRACE_END : TRACE_START TRACE_END, report->trace);
    if (goes_on)
        fseek(report->trace, end, SEEK_SET);
}

static void take_trace(struct report *report, json_t *record)
{
    json_t *event = json_object_get(record, "event");
    symbols_demangle(event, "name", NULL);
    if (report->trace && json_is_object(event))
        write_trace_event(report, event);
}

static void take_event(struct report *report, json_t *record)
{
    json_t *event = json_object_get(record, "event");
    if (!report->events || json_object_set(event, "process", json_object_get(record, "process")))
        return;
    json_dumpf(event, report->events, JSON_COMPACT);
    fputc('\n', report->events);
}

static void take_start(struct report *report, json_t *record)
{
    json_int_t process = member_number(record, "process");
    const char *program = member_text_or(record, "program", "");
    json_array_append_new(report->processes,
                          json_pack("{sIssss}", "process", process, "program", program, "mode",
                                    member_text_or(record, "mode", "")));
    report->changed = true;
    if (!report->trace)
        return;
    json_t *event = json_pack("{sssssIs{ss}}", "ph", "M", "name", "process_name", "pid", process,
                              "args", "name", program);
    write_trace_event(report, event);
    json_decref(event);
}

static void resolve_names(struct report *report, json_t *finding)
{
    json_t *object = json_object_get(finding, "object");
    symbols_demangle(finding, "kernel", "kernel_symbol");
    symbols_demangle(finding, "function", NULL);
    symbols_demangle(json_object_get(finding, "other"), "function", NULL);
    if (member_is(object, "type", "variable"))
        symbols_demangle(object, "name", NULL);
    symbols_resolve_stack(report->symbol_cache, finding, "stack");
    symbols_resolve_stack(report->symbol_cache, object, "allocated_at");
    symbols_resolve_stack(report->symbol_cache, object, "freed_at");
    symbols_lift_runtime_call(finding, "stack", "call");
    symbols_lift_runtime_call(object, "allocated_at", NULL);
    symbols_lift_runtime_call(object, "freed_at", NULL);
    symbols_tidy_path(finding, "file");
    symbols_tidy_path(json_object_get(finding, "other"), "file");
    json_object_set_new(finding, "position", text_position(finding));
}

/* By lines where they are known, so that the copies of an unrolled loop are one. */
static void write_identity_of_stack(FILE *out, const json_t *stack)
{
    for (size_t i = 0; i < json_array_size(stack); i++) {
        const json_t *frame = json_array_get(stack, i);
        const char *file = member_text(frame, "file");
        fprintf(out, "|%s:%lld", file ? file : member_text_or(frame, "module", ""),
                member_number(frame, file ? "line" : "offset"));
    }
}

static void write_identity_of_actor(FILE *out, const json_t *actor)
{
    const char *file = member_text(actor, "file");
    fprintf(out, "|%s|%s:%lld", member_text_or(actor, "access", ""), file ? file : "",
            member_number(actor, file ? "line" : "ptx_line"));
}

/* What a finding has in common with its repeats, in this process or another. The caller frees it.
 */
static char *identity_of(const json_t *finding)
{
    const json_t *object = json_object_get(finding, "object");
    char *identity = NULL;
    size_t size;
    FILE *out = open_memstream(&identity, &size);
    if (!out)
        return NULL;
    fprintf(out, "%s|%s|%s|%s|%lld", member_text_or(finding, "kind", ""),
            member_text_or(finding, "kernel", ""), member_text_or(finding, "space", ""),
            member_text_or(object, "name", ""),
            member_is(finding, "kind", "leak") ? member_number(finding, "size") : 0);
    fprintf(out, "|%d", json_is_true(json_object_get(finding, "padding")));
    write_identity_of_actor(out, finding);
    write_identity_of_actor(out, json_object_get(finding, "other"));
    write_identity_of_stack(out, json_object_get(finding, "stack"));
    write_identity_of_stack(out, json_object_get(object, "allocated_at"));
    fclose(out);
    return identity;
}

static void add_count(struct report *report, json_t *finding, const json_t *record)
{
    uint64_t sum = size_add(member_number(finding, "count"), member_number(record, "count"));
    json_integer_set(json_object_get(finding, "count"), (json_int_t)min_u64(sum, INT64_MAX));
    report->changed = true;
}

static void make_id(char id[48], const json_t *record)
{
    snprintf(id, 48, "%lld %lld", member_number(record, "process"), member_number(record, "id"));
}

static void take_repeat(struct report *report, json_t *record)
{
    char id[48];
    make_id(id, record);
    add_count(report, json_object_get(report->by_id, id), record);
}

static void add_finding(struct report *report, json_t *finding)
{
    report->changed = true;
    if (filter_hides(&report->filter, finding)) {
        report->suppressed++;
        return;
    }
    if (json_array_size(report->findings) == REPORT_FINDINGS_MAX) {
        add_note(report, "there are more than 10,000 distinct findings: the rest are left out");
        return;
    }
    json_array_append(report->findings, finding);
    size_t number = json_array_size(report->findings);
    if (number <= report->print_limit)
        text_finding(report->text, number, finding);
}

static void take_finding(struct report *report, json_t *finding)
{
    char id[48];
    make_id(id, finding);
    json_object_del(finding, "version");
    json_object_del(finding, "type");
    json_object_del(finding, "id");
    resolve_names(report, finding);
    char *identity = identity_of(finding);
    json_t *first = identity ? json_object_get(report->by_identity, identity) : NULL;
    json_object_set(report->by_id, id, first ? first : finding);
    if (first) {
        add_count(report, first, finding);
    } else {
        json_object_set(report->by_identity, identity, finding);
        add_finding(report, finding);
    }
    free(identity);
}

void report_take(struct report *report, const char *line, size_t length)
{
    static const struct {
        const char *type;
        void (*take)(struct report *report, json_t *record);
    } takers[] = {{"trace", take_trace},     {"event", take_event}, {"repeat", take_repeat},
                  {"finding", take_finding}, {"note", take_note},   {"start", take_start}};
    if (!length)
        return;
    json_t *record = json_loadb(line, length, 0, NULL);
    size_t i = 0;
    while (i < ARRAY_SIZE(takers) && !member_is(record, "type", takers[i].type))
        i++;
    if (i < ARRAY_SIZE(takers) && member_number(record, "version") == CHECK_SPOOL_VERSION)
        takers[i].take(report, record);
    else
        add_note(report, "a record from the program is damaged, or from another version of kerf");
    json_decref(record);
}

json_t *report_document(const struct report *report, json_t *outcome)
{
    return json_pack("{sisssbso?sOsIsOsO}", "version", REPORT_VERSION, "kerf", KERF_VERSION,
                     "complete", outcome != NULL, "outcome", outcome, "findings", report->findings,
                     "suppressed", (json_int_t)report->suppressed, "notes", report->notes,
                     "processes", report->processes);
}

void report_summarise(const struct report *report)
{
    size_t count = json_array_size(report->findings);
    for (size_t i = 0; i < min_u64(count, report->print_limit); i++) {
        long long times = member_number(json_array_get(report->findings, i), "count");
        if (times > 1)
            text_line(report->text, TEXT_PREFIX "#%zu happened %lld times", i + 1, times);
    }
    if (count > report->print_limit)
        text_line(report->text, TEXT_PREFIX "%zu more are not shown: see --print-limit and --json",
                  count - report->print_limit);
    char suppressed[48] = "";
    if (report->suppressed)
        snprintf(suppressed, sizeof suppressed, ", %zu suppressed", report->suppressed);
    if (count)
        text_line(report->text, TEXT_PREFIX "%zu finding%s%s", count, count == 1 ? "" : "s",
                  suppressed);
    else if (json_array_size(report->processes))
        text_line(report->text, TEXT_PREFIX "no findings%s", suppressed);
    else
        text_line(report->text, TEXT_PREFIX "no findings, but no CUDA call was seen either");
}

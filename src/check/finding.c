#include "check/finding.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/diag.h"
#include "base/hash.h"
#include "base/list.h"
#include "base/map.h"
#include "check/intern.h"
#include "check/spool.h"

#define DISTINCT_MAX 10000

struct fold {
    size_t id;
    uint64_t unwritten;
    struct list link;
};

static struct {
    pthread_mutex_t lock;
    struct map folds;
    /* Those with repeats to write. */
    struct list unwritten;
} findings = {.lock = PTHREAD_MUTEX_INITIALIZER, .unwritten = LIST_EMPTY_INIT(findings.unwritten)};

#define KIND_NAME(constant, name, meaning) name,
static const char *const kind_names[] = {CHECK_KINDS(KIND_NAME)};
static const char *const space_names[] = {"global", "shared", "local"};

const char *finding_operation_name(unsigned operation)
{
    static const char *const names[] = {
        [OBSERVED_READ] = "read", [OBSERVED_WRITE] = "write", [OBSERVED_ATOMIC] = "atomic"};
    return operation < ARRAY_SIZE(names) ? names[operation] : NULL;
}

static const char *kernel_of(const struct finding *finding)
{
    return finding->kernel || !finding->ticket ? finding->kernel : finding->ticket->kernel;
}

/* With line info, the copies of an unrolled statement are one place. */
static uint64_t hash_actor(const struct actor *actor)
{
    const struct observed_place *place = &actor->place;
    uint32_t numbers[] = {place->file ? place->line : place->ptx_line, actor->operation};
    return hash_bytes(hash_text(0, place->file), numbers, sizeof numbers);
}

static uint64_t key_of(const struct finding *finding)
{
    uint64_t numbers[] = {
        finding->kind,
        finding->space,
        finding->padding,
        /* A sum, since a race is the same whichever of its two accesses comes first. */
        hash_actor(&finding->actor) + hash_actor(&finding->other),
        finding->ticket ? (uintptr_t)finding->ticket->stack : 0,
        (uintptr_t)finding->object.allocated_at,
        finding->kind == FINDING_LEAK ? finding->object.size : 0,
    };
    uint64_t hash = hash_text(hash_text(0, kernel_of(finding)), finding->object.name);
    return hash_bytes(hash, numbers, sizeof numbers);
}

static void write_triple(FILE *json, const char *key, const uint32_t triple[3])
{
    fprintf(json, ",\"%s\":[%u,%u,%u]", key, triple[0], triple[1], triple[2]);
}

static void write_actor(FILE *json, const struct actor *actor)
{
    spool_text(json, "access", finding_operation_name(actor->operation));
    if (!actor->known)
        return;
    write_triple(json, "thread", actor->thread);
    spool_text(json, "function", actor->place.function);
    spool_text(json, "file", actor->place.file);
    if (actor->place.file)
        fprintf(json, ",\"line\":%u", actor->place.line);
}

static void write_object(FILE *json, const struct finding *finding)
{
    const struct block *object = &finding->object;
    fprintf(json, ",\"object\":{\"size\":%" PRIu64, object->size);
    spool_text(json, "type", block_kind_name(object->kind));
    spool_text(json, "name", object->name);
    spool_address(json, "address", object->address);
    if (finding->has_address)
        fprintf(json, ",\"offset\":%" PRId64, (int64_t)(finding->address - object->address));
    stack_write(json, "allocated_at", object->allocated_at);
    if (finding->ticket && ticket_sees_freed(finding->ticket, object)) {
        fputs(",\"freed\":true", json);
        stack_write(json, "freed_at", object->freed_at);
    }
    fputc('}', json);
}

static bool write_finding(const struct finding *finding, size_t id, const char *message)
{
    struct spool_record record;
    if (!spool_begin(&record, "finding"))
        return false;
    FILE *json = record.json;
    spool_text(json, "kind", kind_names[finding->kind]);
    spool_text(json, "message", message);
    fprintf(json, ",\"id\":%zu,\"count\":%" PRIu64, id, max_u64(finding->count, 1));
    spool_text(json, "kernel", kernel_of(finding));
    write_actor(json, &finding->actor);
    if (finding->actor.known) {
        write_triple(json, "block", finding->block_index);
        fprintf(json, ",\"ptx_line\":%u", finding->actor.place.ptx_line);
    }
    if (finding->other.known) {
        fprintf(json, ",\"other\":{\"ptx_line\":%u", finding->other.place.ptx_line);
        write_actor(json, &finding->other);
        fputc('}', json);
    }
    if (finding->has_address) {
        spool_text(json, "space", space_names[finding->space]);
        spool_address(json, "address", finding->address);
    }
    if (finding->size)
        fprintf(json, ",\"size\":%" PRIu64, finding->size);
    if (finding->padding)
        fputs(",\"padding\":true", json);
    if (finding->object.kind)
        write_object(json, finding);
    if (finding->has_parameter)
        fprintf(json, ",\"parameter\":%u", finding->parameter);
    if (finding->ticket) {
        spool_text(json, "call", finding->ticket->call);
        stack_write(json, "stack", finding->ticket->stack);
    }
    return spool_end(&record);
}

static void report_first(const struct finding *finding, uint64_t key, const char *message)
{
    struct fold *fold = calloc(1, sizeof *fold);
    if (!fold || map_put(&findings.folds, key, fold)) {
        free(fold);
        diag("%s: %s", kind_names[finding->kind], message);
        return;
    }
    fold->id = findings.folds.count;
    list_init(&fold->link);
    if (!write_finding(finding, fold->id, message))
        diag("%s: %s", kind_names[finding->kind], message);
    if (fold->id == DISTINCT_MAX)
        spool_note("this process has made %d distinct findings: later ones are left out",
                   DISTINCT_MAX);
}

void finding_report(const struct finding *finding, const char *format, ...)
{
    uint64_t key = key_of(finding);
    pthread_mutex_lock(&findings.lock);
    struct fold *fold = map_get(&findings.folds, key);
    if (fold) {
        if (!fold->unwritten)
            list_append(&findings.unwritten, &fold->link);
        fold->unwritten += max_u64(finding->count, 1);
    } else if (findings.folds.count < DISTINCT_MAX) {
        char message[512];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, sizeof message, format, arguments);
        va_end(arguments);
        report_first(finding, key, message);
    }
    pthread_mutex_unlock(&findings.lock);
    if (fold && !finding->actor.known)
        findings_flush();
}

void finding_report_access(const struct finding *finding)
{
    static const char *const verdicts[] = {
        [FINDING_OUT_OF_BOUNDS] = "is out of bounds",
        [FINDING_MISALIGNED] = "is misaligned",
        [FINDING_USE_AFTER_FREE] = "touches freed memory",
        [FINDING_PERMISSION] = "is not permitted",
        [FINDING_UNINITIALISED_READ] = "uses uninitialised memory",
    };
    finding_report(finding, "%s %s of %" PRIu64 " byte%s at 0x%" PRIx64 " %s",
                   space_names[finding->space], finding_operation_name(finding->actor.operation),
                   finding->size, finding->size == 1 ? "" : "s", finding->address,
                   verdicts[finding->kind]);
}

void findings_flush(void)
{
    pthread_mutex_lock(&findings.lock);
    list_for_each (fold, &findings.unwritten, struct fold, link) {
        struct spool_record record;
        if (!spool_begin(&record, "repeat"))
            break;
        fprintf(record.json, ",\"id\":%zu,\"count\":%" PRIu64, fold->id, fold->unwritten);
        spool_end(&record);
        fold->unwritten = 0;
        list_remove(&fold->link);
    }
    pthread_mutex_unlock(&findings.lock);
}

/* Reading a merged table. It never changes, so nothing here locks. */
#include <stdlib.h>

#include "check/ranges/registry.h"

struct kerf_table *registry_table(struct spans spans)
{
    struct kerf_table *table = spans.failed ? NULL : malloc(sizeof *table);
    if (table) {
        table->spans = spans;
    } else {
        spans_release(&spans);
        registry_out_of_memory();
    }
    return table;
}

void kerf_table_release(struct kerf_table *table)
{
    if (table)
        spans_release(&table->spans);
    free(table);
}

size_t kerf_table_count(const struct kerf_table *table)
{
    return spans_count(&table->spans);
}

static struct kerf_span public_span(const struct span *span)
{
    return (struct kerf_span){span->start, span->end, span->value};
}

struct output {
    struct kerf_span *spans;
    size_t count, capacity;
};

static void append(void *context, const struct span *span)
{
    struct output *output = context;
    if (output->count < output->capacity)
        output->spans[output->count++] = public_span(span);
}

size_t kerf_table_copy(const struct kerf_table *table, struct kerf_span *spans, size_t capacity)
{
    struct output output = {.spans = spans, .capacity = capacity};
    spans_difference(&table->spans, &(struct spans){0}, append, &output);
    return output.count;
}

bool kerf_table_at_or_above(const struct kerf_table *table, uint64_t address,
                            struct kerf_span *span)
{
    const struct span *found = spans_at_or_above(&table->spans, address);
    if (found)
        *span = public_span(found);
    return found != NULL;
}

uint64_t kerf_table_permitted(const struct kerf_table *table, uint64_t address, uint64_t size,
                              unsigned permissions)
{
    uint64_t done = 0;
    while (done < size) {
        const struct span *span = spans_at(&table->spans, address + done);
        if (!span || (span->value & permissions) != permissions)
            return done;
        done = span->end - address;
    }
    return size;
}

struct relay {
    kerf_span_visitor *visit;
    void *context;
};

static void pass_on(void *context, const struct span *span)
{
    const struct relay *relay = context;
    struct kerf_span visited = public_span(span);
    relay->visit(relay->context, &visited);
}

void kerf_table_difference(const struct kerf_table *table, const struct kerf_table *other,
                           kerf_span_visitor *visit, void *context)
{
    spans_difference(&table->spans, &other->spans, pass_on, &(struct relay){visit, context});
}

#include "remote/worker/library/held.h"

#include <stdlib.h>

/* Below this many, objects that were put off are not searched for cycles. */
#define COLLECT_LEAST 32

struct setting {
    struct held_block *blocks;
    size_t count;
    struct held *others[];
};

static struct list everything = LIST_EMPTY_INIT(everything);
/* Nothing keeps these any more, but their destructors wait, which needs the worker unlocked. */
static struct held *overdue;
static size_t live_count, put_off_count, put_off_after_collecting;

void *held_block_add(struct held_block **list, size_t size)
{
    struct held_block *block = size < PTRDIFF_MAX / 2 ? calloc(1, sizeof *block + size) : NULL;
    if (!block)
        return NULL;
    *block = (struct held_block){*list, size};
    *list = block;
    return block->bytes;
}

void held_blocks_free(struct held_block *list)
{
    while (list) {
        struct held_block *next = list->next;
        free(list);
        list = next;
    }
}

struct held *held_new(const struct table *table, unsigned kind)
{
    struct held *held = calloc(1, sizeof *held);
    if (!held)
        return NULL;
    held->table = table;
    held->kind = kind;
    list_append(&everything, &held->link);
    live_count++;
    return held;
}

static void push(struct held **stack, struct held *held)
{
    held->next_to_visit = *stack;
    *stack = held;
}

/* Adds to `unwanted` what only this setting kept. */
static void drop_setting(struct setting *setting, struct held **unwanted)
{
    for (size_t i = 0; i < setting->count; i++) {
        struct held *other = setting->others[i];
        if (!--other->referrers && other->destructor.row)
            push(unwanted, other);
    }
    held_blocks_free(setting->blocks);
    free(setting);
}

static void drop_settings(struct held *held, struct held **unwanted)
{
    map_for_each (slot, &held->settings)
        drop_setting(slot->value, unwanted);
    map_clear(&held->settings);
}

static void finish(struct held *held)
{
    if (held->destructor.row)
        held->destructor.row->invoke(held->destructor.function, (void *[]){&held->value});
    held_blocks_free(held->scratch);
    free(held);
}

/* Without recursion, since the client chooses how long a chain is. */
static void release(struct held *unwanted)
{
    while (unwanted) {
        struct held *held = unwanted;
        const struct table_row *destructor = held->destructor.row;
        unwanted = held->next_to_visit;
        --*(destructor ? &put_off_count : &live_count);
        drop_settings(held, &unwanted);
        list_remove(&held->link);
        if (destructor && (destructor->flags & ROW_WAITS))
            push(&overdue, held);
        else
            finish(held);
    }
}

struct held *held_take_overdue(void)
{
    struct held *all = overdue;
    overdue = NULL;
    return all;
}

void held_finish_overdue(struct held *all)
{
    for (struct held *next; all; all = next) {
        next = all->next_to_visit;
        finish(all);
    }
}

void held_free(struct held *held)
{
    held->next_to_visit = NULL;
    release(held);
}

/* Releases those that only each other keep, as a product and its plan may. */
static void collect(void)
{
    struct held *stack = NULL;
    list_for_each (held, &everything, struct held, link)
        if ((held->is_reached = !held->destructor.row))
            push(&stack, held);
    while (stack) {
        const struct held *held = stack;
        stack = held->next_to_visit;
        map_for_each (slot, &held->settings) {
            const struct setting *setting = slot->value;
            for (size_t i = 0; i < setting->count; i++) {
                if (!setting->others[i]->is_reached)
                    push(&stack, setting->others[i]);
                setting->others[i]->is_reached = true;
            }
        }
    }
    list_for_each (held, &everything, struct held, link)
        if (!held->is_reached)
            drop_settings(held, &stack);
    release(stack);
    put_off_after_collecting = put_off_count;
}

bool held_puts_off(struct held *held, struct callee destructor)
{
    if (!held->referrers)
        return false;
    held->destructor = destructor;
    live_count--;
    if (++put_off_count > 2 * put_off_after_collecting + live_count / 4 + COLLECT_LEAST)
        collect();
    return true;
}

bool held_set(struct held *held, uint64_t slot, struct held *const *others, size_t count,
              struct held_block *blocks)
{
    struct setting *old = map_get(&held->settings, slot | !slot);
    if (!old && !blocks && (!count || (count == 1 && others[0] == held)))
        return true;
    struct setting *setting = malloc(sizeof *setting + count * sizeof(struct held *));
    if (!setting || map_put(&held->settings, slot | !slot, setting)) {
        free(setting);
        held_blocks_free(blocks);
        return false;
    }
    *setting = (struct setting){.blocks = blocks};
    for (size_t i = 0; i < count; i++) {
        if (others[i] == held)
            continue;
        setting->others[setting->count++] = others[i];
        others[i]->referrers++;
    }
    struct held *unwanted = NULL;
    if (old)
        drop_setting(old, &unwanted);
    release(unwanted);
    return true;
}

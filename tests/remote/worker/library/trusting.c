#include "remote/worker/library/trusting.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "remote/calls/roles.h"
#include "remote/worker/library/invocation.h"
#include "remote/worker/rig.h"
#include "remote/worker/stand_in.h"

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "the worker broke: %s\n", #condition), abort()))

#define ROWS_MAX 64
#define SEAL 0x5a

static struct table_module *module;
static struct table_row rows[ROWS_MAX];
static uint64_t reached;

/* The library's objects, by their handles. */
static struct thing {
    bool is_live;
    unsigned kind;
    uint64_t part;
    const volatile char *scalar;
} things[1 << 16];

static struct thing *use(uint64_t handle, unsigned kind)
{
    REQUIRE(handle < ARRAY_SIZE(things));
    struct thing *thing = &things[handle];
    REQUIRE(!handle || (thing->is_live && thing->kind == kind));
    REQUIRE(!handle || !thing->part || things[thing->part].is_live);
    if (handle && thing->scalar)
        (void)thing->scalar[ROLE_SCALAR_SIZE - 1];
    return thing;
}

static bool is_for_device(uint64_t address)
{
    return address < 4 * KIB || address - STAND_IN_MEMORY < STAND_IN_MEMORY_SIZE ||
           address - STAND_IN_OTHER_MEMORY < STAND_IN_MEMORY_SIZE;
}

static void follow(struct table_parameter parameter, struct table_role role, void *pointer,
                   struct thing *owner)
{
    const uint64_t *words = pointer;
    if (role.name == ROLE_DEVICE)
        return REQUIRE(is_for_device((uint64_t)pointer));
    if (role.name == ROLE_STRING)
        return REQUIRE(strlen(pointer) <= CODEC_STRING_MAX);
    REQUIRE(role.name != ROLE_UNUSED && role.name != ROLE_INVALID && role.name != ROLE_REFUSED);
    for (int64_t i = 0; i < role.count; i++) {
        if (role.name == ROLE_HANDLES || role.name == ROLE_FILLS)
            use(words[i], role.kind);
        if (role.name == ROLE_HANDLES)
            owner->part = words[i];
        if (role.name == ROLE_ADDRESSES_OR_SCALARS)
            owner->scalar = is_for_device(words[i]) ? NULL : (const char *)words[i];
        REQUIRE(role.name != ROLE_ADDRESSES || is_for_device(words[i]));
        REQUIRE(!role.sealed || role.name != ROLE_IN || *(uint8_t *)pointer == SEAL);
    }
    if (role.count && (role.name == ROLE_HANDLES || role.name == ROLE_ADDRESSES_OR_SCALARS))
        return;
    memset(pointer, SEAL, role_size(parameter, role));
}

static uint64_t make(unsigned kind)
{
    uint64_t handle = 1;
    while (things[handle].is_live)
        handle++;
    things[handle] = (struct thing){true, kind, 0, NULL};
    return handle;
}

/* In the place of every function. The row comes as the function's address. */
static uint64_t trust(void (*function)(void), void *const *arguments)
{
    const struct table_row *row = (const struct table_row *)function;
    reached |= UINT64_C(1) << (row - rows);
    if (row->count == 1 && row->parameters[0].form == FORM_HANDLE) {
        uint64_t handle = *(uint64_t *)arguments[0];
        REQUIRE(!handle || things[handle].is_live);
        things[handle].is_live = false;
        return 0;
    }
    const struct invocation *invocation = CONTAINER_OF(arguments, struct invocation, arguments);
    struct thing *owner = &things[0];
    for (unsigned at = 0; at < row->count; at++) {
        struct table_parameter parameter = row->parameters[at];
        struct table_role role = row->role(at, invocation->views);
        void *pointer = *(void **)arguments[at];
        if (parameter.form == FORM_HANDLE)
            owner = use((uint64_t)pointer, parameter.kind);
        else if (parameter.form == FORM_NEW)
            *(uint64_t *)pointer = make(parameter.kind);
        /* A setting replaces the one before it, also with nothing. */
        if (role.name == ROLE_HANDLES)
            owner->part = 0;
        if (role.name == ROLE_ADDRESSES_OR_SCALARS)
            owner->scalar = NULL;
        if (parameter.form == FORM_POINTER && pointer)
            follow(parameter, role, pointer, owner);
    }
    return 0;
}

const struct table_module *trusting_module(void)
{
    static struct table_entry entries[ROWS_MAX];
    if (module)
        return module;
    module = dlsym(dlopen(TOY_MODULE, RTLD_NOW), TABLE_MODULE_SYMBOL);
    for (size_t i = 0; i < module->count; i++) {
        rows[i] = *module->entries[i].row;
        rows[i].invoke = trust;
        entries[i] = (struct table_entry){&rows[i], (void (*)(void)) & rows[i]};
    }
    module->entries = entries;
    return module;
}

static void send_call(const struct table_row *row, bool wants_answer, const void *body, size_t size)
{
    uint8_t request[8 + TABLE_NAME_SIZE + 9 + UINT8_MAX] = {0}, *at = request + 8;
    at = mempcpy(at, row->table->name, TABLE_NAME_SIZE);
    *at++ = 2;
    at = mempcpy(mempcpy(at, &row->id, sizeof row->id), body, size);
    rig_send(ID_remote_library_call, wants_answer, request, at - request);
    REQUIRE(rig_answer.count == (wants_answer || rig_answer.fault));
    REQUIRE(!worker.retired_count && list_empty(&worker.paused_jobs));
}

static void end_everything(void)
{
    while (worker.objects.counts[KIND_DESCRIPTOR]) {
        struct map_slot *slot = map_next(&worker.objects.by_id, NULL);
        while (((struct object *)slot->value)->kind != KIND_DESCRIPTOR)
            slot = map_next(&worker.objects.by_id, slot);
        uint64_t id = slot->key;
        for (size_t i = 0; i < module->count; i++)
            if (rows[i].count == 1 && rows[i].parameters[0].form == FORM_HANDLE)
                send_call(&rows[i], true, &id, sizeof id);
        REQUIRE(!objects_get(&worker.objects, id));
    }
}

uint64_t trusting_run(const uint8_t *script, size_t size)
{
    trusting_module();
    stand_in_run(script, 0);
    reached = 0;
    for (size_t length; size >= 2; script += length, size -= length) {
        length = 2 + min_u64(script[1], size - 2);
        send_call(&rows[(script[0] & 0x7f) % module->count], script[0] < 0x80, script + 2,
                  length - 2);
    }
    uint64_t by_script = reached;
    end_everything();
    return by_script;
}

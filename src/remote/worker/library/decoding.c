/* Reads a library call's arguments by their roles, so that the library follows none of the
 * client's. */
#include "base/diag.h"
#include "remote/calls/roles.h"
#include "remote/worker/footprint.h"
#include "remote/worker/library/invocation.h"
#include "remote/worker/library/seals.h"

/* In the pages that no process can map. */
#define FAULTING_ADDRESS 256

static void refuse(struct invocation *invocation, int status)
{
    if (!invocation->job.codec.result)
        invocation->refusal = status;
    codec_fail(&invocation->job.codec, CUDA_ERROR_INVALID_VALUE);
}

static const struct object *device_memory_at(uint64_t address)
{
    const struct object *memory = objects_memory_at(&worker.objects, address);
    return memory && memory->type != MEMORY_PAGEABLE && !job_is_retired(memory) ? memory : NULL;
}

/* A stray address is no error until it is used, and an operand without elements never is. */
static uint64_t decode_address(struct job *job)
{
    uint64_t address = 0;
    CODEC_VALUE(&job->codec, address);
    const struct object *memory = device_memory_at(address);
    if (!memory)
        return address ? FAULTING_ADDRESS + address % FAULTING_ADDRESS : 0;
    job_use(job, memory);
    job->touches_mirror |= memory_is_mirrored(memory);
    return address;
}

static uint64_t decode_address_or_scalar(struct invocation *invocation)
{
    struct codec *codec = &invocation->job.codec;
    if (!codec_present(codec, false))
        return decode_address(&invocation->job);
    void *scalar = held_block_add(&invocation->blocks, ROLE_SCALAR_SIZE);
    if (!scalar)
        codec_fail(codec, CUDA_ERROR_OUT_OF_MEMORY);
    else
        codec_bytes(codec, scalar, ROLE_SCALAR_SIZE);
    return (uint64_t)scalar;
}

static void add_named(struct invocation *invocation, struct held *held, struct table_role role)
{
    size_t count = invocation->named_count;
    if (count == invocation->named_capacity) {
        struct codec *codec = &invocation->job.codec;
        size_t capacity = 2 * count + 4;
        struct held **named = codec_alloc(codec, capacity, sizeof(struct held *));
        struct table_role *roles = codec_alloc(codec, capacity, sizeof *roles);
        if (!named || !roles)
            return;
        for (size_t i = 0; i < count; i++) {
            named[i] = invocation->named[i];
            roles[i] = invocation->named_roles[i];
        }
        invocation->named = named;
        invocation->named_roles = roles;
        invocation->named_capacity = capacity;
    }
    invocation->named[count] = held;
    invocation->named_roles[invocation->named_count++] = role;
}

/* NULL for a null handle, and after a failure. */
static struct held *decode_object(struct invocation *invocation, unsigned kind,
                                  struct table_role role)
{
    const struct table_row *row = invocation->callee.row;
    const struct table_kind *rules = &row->table->kinds[kind];
    struct codec *codec = &invocation->job.codec;
    if (codec->result)
        return NULL;
    uint64_t id = codec_handle(codec, KIND_DESCRIPTOR, &(uint64_t){0},
                               role.name == ROLE_END ? HANDLE_END | HANDLE_OPT : HANDLE_OPT);
    const struct object *object = objects_get(&worker.objects, id);
    struct held *held = object ? object->data : NULL;
    if (held && role_accepts(row, role, kind, held->table, held->kind)) {
        add_named(invocation, held, role);
        if (held->spoiled && role.name != ROLE_END)
            refuse(invocation, held->spoiled);
        return held;
    }
    if (codec->result == CUDA_ERROR_INVALID_HANDLE)
        invocation->refusal = rules->stale;
    else if (id || rules->size == sizeof(int))
        refuse(invocation, rules->stale);
    return NULL;
}

/* It stays with the handle, since queued work may use it. Each is twice the one before. */
static void *find_scratch(struct invocation *invocation, uint64_t size)
{
    if (!invocation->named_count)
        return codec_alloc(&invocation->job.codec, size, 1);
    struct held_block **list = &invocation->named[0]->scratch;
    if (*list && (*list)->size >= size)
        return (*list)->bytes;
    size = max_u64(size, *list ? 2 * (*list)->size : 0);
    void *bytes = footprint_reserve(size) ? held_block_add(list, size) : NULL;
    if (bytes)
        footprint_occupy(bytes, size);
    else
        codec_fail(&invocation->job.codec, CUDA_ERROR_OUT_OF_MEMORY);
    return bytes;
}

static void check_seals(struct invocation *invocation, unsigned at, const uint8_t *array)
{
    const struct table_row *row = invocation->callee.row;
    struct table_role role = invocation->roles[at];
    for (int64_t i = 0; i < role.count && !invocation->job.codec.result; i++) {
        if (seals_has(row->table, array + i * row->parameters[at].size, role.sealed))
            continue;
        DIAG_ONCE("%s takes only the opaque structures that this session's library has given out",
                  row->name);
        refuse(invocation, row->table->invalid);
    }
}

static void decode_elements(struct invocation *invocation, uint64_t *array, struct table_role role)
{
    for (int64_t i = 0; i < role.count && !invocation->job.codec.result; i++) {
        if (role.name == ROLE_ADDRESSES) {
            array[i] = decode_address(&invocation->job);
        } else if (role.name == ROLE_ADDRESSES_OR_SCALARS) {
            array[i] = decode_address_or_scalar(invocation);
        } else {
            const struct held *held = decode_object(invocation, role.kind, role);
            array[i] = held ? held->value : 0;
        }
    }
}

static void *decode_array(struct invocation *invocation, unsigned at)
{
    const struct table_row *row = invocation->callee.row;
    struct codec *codec = &invocation->job.codec;
    struct table_role role = invocation->roles[at];
    int64_t count = 0;
    CODEC_VALUE(codec, count);
    if (count != role.count || count < 0)
        refuse(invocation, row->table->invalid);
    uint64_t size = role_size(row->parameters[at], role);
    if (role.name == ROLE_SCRATCH && !codec->result)
        return find_scratch(invocation, size);
    void *array = codec_alloc(codec, size, 1);
    if (role_sends_bytes(row, role))
        codec_bytes(codec, array, size);
    else if (!role_is_result(role))
        decode_elements(invocation, array, role);
    if (role.sealed && role.name != ROLE_OUT)
        check_seals(invocation, at, array);
    invocation->has_results |= role_is_result(role);
    return array;
}

static void *decode_pointer(struct invocation *invocation, unsigned at)
{
    struct codec *codec = &invocation->job.codec;
    struct table_role *role = &invocation->roles[at];
    uint8_t sent = ROLE_UNUSED;
    const char *text = NULL;
    CODEC_VALUE(codec, sent);
    if (sent != ROLE_UNUSED && sent != role->name)
        refuse(invocation, invocation->callee.row->table->invalid);
    if (sent == ROLE_UNUSED || codec->result) {
        *role = (struct table_role){.name = ROLE_UNUSED};
        return NULL;
    }
    if (role->name == ROLE_DEVICE)
        return (void *)decode_address(&invocation->job);
    if (role->name != ROLE_STRING)
        return decode_array(invocation, at);
    codec_string(codec, &text);
    return (void *)text;
}

static void decode_handle(struct invocation *invocation, unsigned at)
{
    struct table_parameter parameter = invocation->callee.row->parameters[at];
    struct held *held;
    if (parameter.form == FORM_HANDLE) {
        held = decode_object(invocation, parameter.kind, invocation->roles[at]);
        invocation->values[at].word = held ? held->value : 0;
    } else {
        job_new(&invocation->job);
        held = invocation->made = held_new(invocation->callee.row->table, parameter.kind);
        if (!held)
            codec_fail(&invocation->job.codec, CUDA_ERROR_OUT_OF_MEMORY);
        invocation->values[at].pointer = held ? &held->value : NULL;
    }
    invocation->notes[at] = held ? &held->notes : &invocation->blank_notes;
    invocation->views[at] = (void *)&invocation->notes[at];
}

static void decode_argument(struct invocation *invocation, unsigned at)
{
    const struct table_row *row = invocation->callee.row;
    struct codec *codec = &invocation->job.codec;
    struct table_role role = invocation->roles[at] = row->role(at, invocation->views);
    if (role.name == ROLE_REFUSED || role.name == ROLE_INVALID)
        return refuse(invocation,
                      role.name == ROLE_REFUSED ? row->table->unsupported : row->table->invalid);
    switch (row->parameters[at].form) {
    case FORM_STREAM:
        invocation->has_stream = true;
        invocation->stream = codec_handle(codec, KIND_STREAM, &invocation->values[at], 0);
        break;
    case FORM_EVENT:
        codec_handle(codec, KIND_EVENT, &invocation->values[at], HANDLE_OPT);
        break;
    case FORM_HANDLE:
    case FORM_NEW:
        decode_handle(invocation, at);
        break;
    case FORM_POINTER:
        invocation->values[at].pointer = decode_pointer(invocation, at);
    }
}

/* The library would use the stream that it was given, also if that has ended since. */
static void use_stream_of_handle(struct invocation *invocation)
{
    for (size_t i = 0; i < invocation->named_count; i++) {
        uint64_t id = invocation->named[i]->stream;
        if (id <= (uint64_t)CU_STREAM_LEGACY)
            continue;
        const struct object *stream = objects_get_kind(&worker.objects, KIND_STREAM, id);
        if (stream && !job_is_retired(stream))
            return job_use(&invocation->job, stream);
        return refuse(invocation, invocation->callee.row->table->invalid);
    }
}

void invocation_decode(struct invocation *invocation)
{
    const struct table_row *row = invocation->callee.row;
    struct codec *codec = &invocation->job.codec;
    invocation->blank_notes = (struct table_notes){0};
    for (unsigned at = 0; at < row->count; at++) {
        size_t size = row->parameters[at].size;
        bool is_value = row->parameters[at].form == FORM_VALUE;
        invocation->values[at].word = 0;
        invocation->views[at] = invocation->arguments[at] = is_value && size > sizeof(uint64_t)
                                                                ? codec_alloc(codec, size, 1)
                                                                : &invocation->values[at];
        if (is_value)
            codec_bytes(codec, invocation->arguments[at], size);
    }
    for (unsigned i = 0; i < row->count && !codec->result; i++)
        decode_argument(invocation, row->order[i]);
    if ((row->flags & ROW_OPERATION) && !invocation->has_stream && !codec->result)
        use_stream_of_handle(invocation);
}

static void encode_result(struct invocation *invocation, unsigned at)
{
    const struct table_row *row = invocation->callee.row;
    struct table_role role = invocation->roles[at];
    uint8_t *bytes = invocation->values[at].pointer;
    for (int64_t i = 0; role.name == ROLE_OUT_ADDRESSES && i < role.count; i++)
        if (!device_memory_at(wire_get64(bytes + i * sizeof(void *))))
            wire_put64(bytes + i * sizeof(void *), 0);
    for (int64_t i = 0; role.sealed && i < role.count; i++)
        if (!seals_add(row->table, bytes + i * row->parameters[at].size, role.sealed))
            codec_fail(&invocation->job.codec, CUDA_ERROR_OUT_OF_MEMORY);
    uint32_t size = role_size(row->parameters[at], role);
    while (size && !bytes[size - 1])
        size--;
    CODEC_VALUE(&invocation->job.codec, size);
    codec_bytes(&invocation->job.codec, bytes, size);
}

void invocation_encode(struct invocation *invocation, uint64_t result, bool with_results)
{
    const struct table_row *row = invocation->callee.row;
    struct codec *codec = &invocation->job.codec;
    if (row->result == RESULT_TEXT)
        codec_string(codec, &(const char *){result ? (const char *)result : ""});
    else
        CODEC_VALUE(codec, result);
    with_results = codec_present(codec, with_results);
    for (unsigned at = 0; with_results && at < row->count; at++)
        if (role_is_result(invocation->roles[at]))
            encode_result(invocation, at);
}

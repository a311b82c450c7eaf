/* Writes a library call's arguments by their roles, and gathers what makes two calls equal. */
#include <sys/uio.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/hash.h"
#include "remote/calls/roles.h"
#include "remote/client/blocks.h"
#include "remote/client/coherence.h"
#include "remote/client/library/answers.h"
#include "remote/client/library/request.h"
#include "remote/client/space.h"

static uint64_t hash_of(const struct gathering *gathering)
{
    return hash_bytes(gathering->hash, gathering->words, gathering->count * sizeof(uint64_t));
}

static void gather(struct gathering *gathering, uint64_t word)
{
    if (gathering->count == ARRAY_SIZE(gathering->words)) {
        gathering->hash = hash_of(gathering);
        gathering->count = 0;
    }
    gathering->words[gathering->count++] = word;
}

static void gather_bytes(struct library_request *request, const void *bytes, size_t size)
{
    uint64_t word = 0;
    if (size <= sizeof word)
        memcpy(&word, bytes, size);
    gather(&request->shape, size <= sizeof word ? word : hash_bytes(0, bytes, size));
}

struct digest library_request_digest(const struct library_request *request)
{
    return (struct digest){hash_of(&request->shape), hash_of(&request->places)};
}

static void refuse(struct library_request *request, int status)
{
    if (!request->call.codec.result)
        request->refusal = status;
    codec_fail(&request->call.codec, CUDA_ERROR_INVALID_VALUE);
}

/* Whether a library accepts an address can depend on its alignment. */
static void encode_address(struct library_request *request, CUdeviceptr address)
{
    struct call *call = &request->call;
    struct object *memory = objects_memory_at(&client.objects, address);
    if (memory && memory_is_host(memory))
        coherence_name(memory);
    /* No library looks at what stands behind an address, so nothing here raises a doubt. */
    bool queued = call->queued;
    codec_span(&call->codec, &address, 0, memory && blocks_cover(address, 1));
    call->queued = queued;
    gather(&request->shape, !address ? 0 : address % 256 ? (address | 16) & -(address | 16) : 256);
    gather(&request->places, address);
}

/* Such a pointer may also be stale, and the scalar may end its page. */
static void encode_address_or_scalar(struct library_request *request, uint64_t address)
{
    uint8_t scalar[ROLE_SCALAR_SIZE] = {0};
    size_t first = min_u64(sizeof scalar, 4 * KIB - address % (4 * KIB));
    struct iovec to = {scalar, sizeof scalar};
    struct iovec from[] = {{(void *)address, first},
                           {(void *)(address + first), sizeof scalar - first}};
    bool is_scalar = address && !objects_memory_at(&client.objects, address) &&
                     process_vm_readv(getpid(), &to, 1, from, ARRAY_SIZE(from), 0) > 0;
    if (!codec_present(&request->call.codec, is_scalar))
        return encode_address(request, address);
    CODEC_VALUE(&request->call.codec, scalar);
    gather(&request->shape, UINT64_MAX);
}

/* NULL for a null handle, and after a failure. */
static struct object *encode_object(struct library_request *request, unsigned kind, uint64_t handle,
                                    struct table_role role)
{
    const struct table_kind *rules = &request->row->table->kinds[kind];
    struct object *object = descriptors_find(request->row, role, kind, handle);
    if (!object && (handle || rules->size == sizeof(int)))
        refuse(request, rules->stale);
    uint64_t id = object ? object->id : 0;
    codec_handle(&request->call.codec, KIND_DESCRIPTOR, &id,
                 role.name == ROLE_END ? HANDLE_END | HANDLE_OPT : HANDLE_OPT);
    request->names_object |= object != NULL;
    request->has_doubt |= !object && !role.is_optional;

    struct digest digest =
        object ? ((struct descriptor *)object->data)->digest : (struct digest){0};
    if (object && (role.name == ROLE_SETS || role.name == ROLE_FILLS)) {
        request->changed_count++;
        request->changed.shape = hash_bytes(request->changed.shape, &digest.shape, 8);
        request->changed.places = hash_bytes(request->changed.places, &digest.places, 8);
        digest = (struct digest){1, 1};
    }
    gather(&request->shape, digest.shape);
    gather(&request->places, digest.places);
    return object;
}

static void encode_handle(struct library_request *request, unsigned at)
{
    struct table_parameter parameter = request->row->parameters[at];
    uint64_t handle = 0;
    memcpy(&handle, request->arguments[at], parameter.size);
    struct object *object = encode_object(request, parameter.kind, handle, request->roles[at]);
    request->ids[at] = object ? object->id : 0;
    request->notes[at] =
        object ? &((struct descriptor *)object->data)->notes : &request->blank_notes;
    request->views[at] = (void *)&request->notes[at];
    if (request->roles[at].name == ROLE_SETS)
        gather(&request->shape, request->roles[at].count);
}

static void encode_new(struct library_request *request, unsigned at)
{
    if (!*(void **)request->arguments[at])
        refuse(request, request->row->table->invalid);
    call_new(&request->call, KIND_DESCRIPTOR);
    request->notes[at] = &request->blank_notes;
    request->views[at] = (void *)&request->notes[at];
}

static void encode_elements(struct library_request *request, const void *array,
                            struct table_role role)
{
    for (int64_t i = 0; i < role.count && !request->call.codec.result; i++) {
        uint64_t element = wire_get64((const uint8_t *)array + i * sizeof element);
        if (role.name == ROLE_ADDRESSES)
            encode_address(request, element);
        else if (role.name == ROLE_ADDRESSES_OR_SCALARS)
            encode_address_or_scalar(request, element);
        else
            encode_object(request, role.kind, element, role);
    }
}

static void encode_pointer(struct library_request *request, unsigned at)
{
    struct codec *codec = &request->call.codec;
    struct table_role *role = &request->roles[at];
    void *pointer = *(void **)request->arguments[at];
    if (!pointer) {
        request->has_doubt |= !role->is_optional && role->name != ROLE_DEVICE &&
                              role->name != ROLE_UNUSED && role->name != ROLE_SCRATCH;
        *role = (struct table_role){.name = ROLE_UNUSED};
    }
    uint64_t size = role_size(request->row->parameters[at], *role);
    if (role->count < 0 || (size > CODEC_LIST_MAX && role->name != ROLE_SCRATCH))
        return refuse(request, request->row->table->invalid);
    CODEC_VALUE(codec, role->name);
    gather(&request->shape, (uint64_t)role->count << 8 | role->name);
    request->has_results |= role_is_result(*role);
    request->returns_addresses |= role->name == ROLE_OUT_ADDRESSES;

    if (role->name == ROLE_DEVICE) {
        encode_address(request, (CUdeviceptr)pointer);
    } else if (role->name == ROLE_STRING) {
        codec_string(codec, (const char **)&pointer);
        gather(&request->shape, hash_text(0, pointer));
    } else if (role->name != ROLE_UNUSED) {
        CODEC_VALUE(codec, role->count);
        if (role_sends_bytes(request->row, *role))
            codec_bytes(codec, pointer, size);
        else if (role->name != ROLE_SCRATCH && !role_is_result(*role))
            encode_elements(request, pointer, *role);
        if (role->name == ROLE_IN || role->name == ROLE_INOUT)
            gather_bytes(request, pointer, size);
    }
}

static void encode_argument(struct library_request *request, unsigned at)
{
    const struct table_row *row = request->row;
    struct codec *codec = &request->call.codec;
    struct table_role role = request->roles[at] = row->role(at, request->views);
    if (role.name == ROLE_REFUSED)
        DIAG_ONCE("%s with these arguments is not supported through a server", row->name);
    if (role.name == ROLE_REFUSED || role.name == ROLE_INVALID)
        return refuse(request,
                      role.name == ROLE_REFUSED ? row->table->unsupported : row->table->invalid);
    switch (row->parameters[at].form) {
    case FORM_VALUE:
        codec_bytes(codec, request->arguments[at], row->parameters[at].size);
        if (role.name != ROLE_UNKEYED)
            gather_bytes(request, request->arguments[at], row->parameters[at].size);
        return;
    case FORM_STREAM:
        request->has_stream = true;
        request->given_stream = *(CUstream *)request->arguments[at];
        request->stream = codec_handle(codec, KIND_STREAM, request->arguments[at], 0);
        return gather(&request->places, request->stream);
    case FORM_EVENT:
        return gather(&request->shape,
                      !codec_handle(codec, KIND_EVENT, request->arguments[at], HANDLE_OPT));
    case FORM_HANDLE:
        return encode_handle(request, at);
    case FORM_NEW:
        return encode_new(request, at);
    default:
        return encode_pointer(request, at);
    }
}

/* The worker knows the handle's stream too, so it is only checked and counted as used. */
static void use_stream_of_handle(struct library_request *request)
{
    uint64_t stream = (uint64_t)CU_STREAM_LEGACY;
    const struct table_row *row = request->row;
    for (unsigned at = 0; at < row->count; at++) {
        if (row->parameters[at].form != FORM_HANDLE || !request->ids[at])
            continue;
        const struct descriptor *owner = CONTAINER_OF(request->notes[at], struct descriptor, notes);
        if (!owner->stream_setter)
            continue;
        stream = owner->stream;
        if (owner->notes.stream == CU_STREAM_PER_THREAD && stream != thread_known_stream() &&
            owner->stream_setter->count == 2) {
            request->stream_setter = owner->stream_setter;
            request->stream_owner = request->arguments[at];
            codec_fail(&request->call.codec, CUDA_ERROR_NOT_READY);
        }
        break;
    }
    if (codec_handle(&request->call.codec, KIND_STREAM, &stream, 0) && !request->call.codec.result)
        request->call.codec.at -= sizeof stream;
}

void library_request_encode(struct library_request *request)
{
    const struct table_row *row = request->row;
    request->shape.hash = request->places.hash = row->id;
    request->shape.count = request->places.count = 0;
    request->blank_notes = (struct table_notes){0};
    memcpy((void *)request->views, (const void *)request->arguments, row->count * sizeof(void *));
    for (unsigned i = 0; i < row->count && !request->call.codec.result; i++)
        encode_argument(request, row->order[i]);
    if ((row->flags & ROW_OPERATION) && !request->has_stream && !request->call.codec.result)
        use_stream_of_handle(request);
}

uint64_t library_request_decode(struct library_request *request, struct codec *answer)
{
    const struct table_row *row = request->row;
    uint64_t result = 0;
    const char *text = NULL;
    if (row->result == RESULT_TEXT)
        codec_string(answer, &text);
    else
        CODEC_VALUE(answer, result);
    bool has_results = codec_present(answer, false);
    for (unsigned at = 0; has_results && at < row->count; at++) {
        if (row->parameters[at].form != FORM_POINTER || !role_is_result(request->roles[at]))
            continue;
        uint64_t size = role_size(row->parameters[at], request->roles[at]);
        uint32_t sent = 0;
        CODEC_VALUE(answer, sent);
        if (sent > size)
            codec_fail(answer, CUDA_ERROR_UNKNOWN);
        uint8_t *target = *(void **)request->arguments[at];
        codec_bytes(answer, target, sent);
        if (!answer->result)
            memset(target + sent, 0, size - sent);
    }
    return text ? (uintptr_t)answers_keep_text(text) : result;
}

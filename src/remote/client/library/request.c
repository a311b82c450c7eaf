/* The course of a library's call: whether it is answered here, queued or asked, and what it
 * changes. */
#include "remote/client/library/request.h"

#include "base/hash.h"
#include "remote/calls/roles.h"
#include "remote/client/library/answers.h"
#include "remote/client/stats.h"

static bool has_failed(const struct table_row *row, uint64_t result)
{
    return row->result == RESULT_STATUS && (int)result;
}

static uint64_t key_of(const struct library_request *request, unsigned major)
{
    struct digest digest = library_request_digest(request);
    bool exact = request->returns_addresses;
    uint64_t words[] = {digest.shape,
                        request->changed.shape,
                        exact ? digest.places : 0,
                        exact ? request->changed.places : 0,
                        call_server(&request->call),
                        request->call.current,
                        major};
    return hash_bytes(0, words, sizeof words);
}

/* Stands for "this server has the library". */
static uint64_t library_key(const struct library_request *request)
{
    uint64_t seed = (uint64_t)call_server(&request->call) << 8 | request->row->library;
    return hash_bytes(seed, request->row->table->name, TABLE_NAME_SIZE);
}

static enum table_mode mode_of(const struct library_request *request)
{
    const struct table_row *row = request->row;
    enum table_mode mode = row->mode ? row->mode(request->views) : MODE_PROVEN;
    if (mode == MODE_ASK || mode == MODE_CACHED)
        return mode;
    if (request->has_results || row->result != RESULT_STATUS)
        return MODE_ASK;
    bool is_sure = mode == MODE_QUEUE && !request->has_doubt &&
                   (request->names_object || answers_find(library_key(request), &(struct blob){0}));
    return is_sure ? MODE_QUEUE : MODE_PROVEN;
}

static struct descriptor *descriptor_of(uint64_t id)
{
    const struct object *object = objects_get_kind(&client.objects, KIND_DESCRIPTOR, id);
    return object ? object->data : NULL;
}

static void change(const struct library_request *request, struct descriptor *descriptor,
                   struct table_role role, struct digest *digest)
{
    if (!descriptor)
        return;
    descriptors_set(descriptor, role_slot(request->row, role), *digest);
    /* Each object of one call gets something else. */
    digest->shape++;
    if (request->has_stream && !(request->row->flags & ROW_OPERATION)) {
        descriptor->stream_setter = request->row;
        descriptor->stream = request->stream;
        descriptor->notes.stream = request->given_stream;
    }
}

/* The client was unlocked meanwhile, so each object is looked up again. */
static void take_effect(struct library_request *request, enum table_mode mode)
{
    static uint64_t uniques;
    const struct table_row *row = request->row;
    struct digest digest = library_request_digest(request);
    if (mode == MODE_ASK)
        digest.shape = hash_bytes(++uniques, &digest, sizeof digest);
    if (request->changed_count > 1)
        digest = (struct digest){hash_bytes(request->changed.shape, &digest.shape, 8),
                                 hash_bytes(request->changed.places, &digest.places, 8)};
    for (unsigned at = 0; at < row->count; at++) {
        struct table_parameter parameter = row->parameters[at];
        struct table_role role = request->roles[at];
        struct descriptor *descriptor = NULL;
        if (parameter.form == FORM_NEW)
            descriptor = descriptors_add(&request->call, row, parameter.kind, digest,
                                         *(void **)request->arguments[at]);
        else if (parameter.form == FORM_HANDLE)
            descriptor = descriptor_of(request->ids[at]);
        request->notes[at] = descriptor ? &descriptor->notes : &request->blank_notes;
        if (role.name == ROLE_SETS)
            change(request, descriptor, role, &digest);
        for (int64_t i = 0; role.name == ROLE_FILLS && i < role.count; i++)
            change(request, descriptor_of((*(uint64_t **)request->arguments[at])[i]), role,
                   &digest);
    }
    if (row->effect)
        row->effect(request->views);
}

static uint64_t decode(struct library_request *request, struct blob answer)
{
    struct codec codec;
    codec_init(&codec);
    codec_start_reading(&codec, answer.bytes, answer.size);
    uint64_t result = library_request_decode(request, &codec);
    codec_fail(&request->call.codec, codec.result);
    codec_release(&codec);
    return result;
}

static void remember(const struct library_request *request, enum table_mode mode, uint64_t key,
                     uint64_t result, struct blob answer)
{
    const struct table_row *row = request->row;
    bool failed = has_failed(row, result);
    if (!failed)
        answers_store(library_key(request), answer);
    if (key && (!failed || (mode == MODE_CACHED && (int)result == row->table->unsupported)))
        answers_store(key, answer);
}

static uint64_t send_encoded(struct library_request *request, unsigned major)
{
    struct call *call = &request->call;
    const struct table_row *row = request->row;
    bool is_operation = row->flags & ROW_OPERATION;
    bool has_effects = request->changed_count || call->created || call->ending || row->effect;
    enum table_mode mode = mode_of(request);
    uint64_t key = mode == MODE_PROVEN || mode == MODE_CACHED ? key_of(request, major) : 0;
    struct blob answer;
    bool is_known = key && answers_find(key, &answer);
    uint64_t result = is_known ? decode(request, answer) : 0;
    if (has_failed(row, result) ||
        (is_known && mode == MODE_CACHED && !is_operation && !has_effects)) {
        call->route.keeps_object = true;
        return result;
    }

    call->queued &= is_known || mode == MODE_QUEUE;
    call->flags |= (has_effects ? CALL_EFFECTS : 0) | (is_operation ? CALL_STARTS : 0);
    if ((row->flags & ROW_WAITS) || (is_operation && request->has_results && !is_known))
        call->flags |= CALL_WAITS;
    /* That a library has waited does not tell for what. */
    call->names_legacy = false;
    if (!call_send(call))
        return 0;
    if (!call->queued) {
        stats_count_named(row->name);
        answer = (struct blob){call->codec.start, call->codec.end - call->codec.start};
        result = decode(request, answer);
        if (!call->codec.result)
            remember(request, mode, key, result, answer);
    }
    call->route.keeps_object = has_failed(row, result);
    if (has_effects && !call->route.keeps_object && !call->codec.result)
        take_effect(request, mode);
    return result;
}

static uint64_t attempt(struct library_request *request, unsigned major)
{
    struct codec *codec = &request->call.codec;
    const struct table_row *row = request->row;
    uint8_t version = major;
    call_begin(&request->call, NULL, ID_remote_library_call, CALL_CAPTURABLE, true);
    codec_bytes(codec, (void *)row->table->name, TABLE_NAME_SIZE);
    CODEC_VALUE(codec, version);
    codec_bytes(codec, (void *)&row->id, sizeof row->id);
    library_request_encode(request);
    if (codec->result)
        return 0;
    if (!(row->flags & ROW_HERE))
        return send_encoded(request, major);
    if (request->has_doubt)
        return row->table->invalid;
    row->effect(request->views);
    return 0;
}

static int status_of(const struct table_row *row, CUresult error)
{
    const struct table *table = row->table;
    switch (error) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return table->memory;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
        return table->invalid;
    case CUDA_ERROR_NOT_SUPPORTED:
        return table->unsupported;
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_SHARED_OBJECT_INIT_FAILED:
        return table->absent;
    case CUDA_ERROR_DEINITIALIZED:
        /* Destructors run after the session, with which every object has ended. */
        if (row->count == 1 && row->parameters[0].form == FORM_HANDLE &&
            row->role(0, NULL).name == ROLE_END)
            return 0;
        return table->failed;
    default:
        return table->failed;
    }
}

uint64_t library_request_call(const struct table_row *row, unsigned major, void *const *arguments)
{
    struct library_request request;
    uint64_t result;
    do {
        memset(&request, 0, offsetof(struct library_request, shape));
        request.row = row;
        request.arguments = arguments;
        result = attempt(&request, major);
    } while (!call_end(&request.call));

    if (request.stream_setter) {
        void *own[] = {request.stream_owner, &(CUstream){CU_STREAM_PER_THREAD}};
        result = library_request_call(request.stream_setter, major, own);
        return result ? result : library_request_call(row, major, arguments);
    }
    if (!request.call.result)
        return result;
    if (row->result != RESULT_STATUS)
        return row->result == RESULT_TEXT ? (uintptr_t) "" : 0;
    return request.refusal ? request.refusal : status_of(row, request.call.result);
}

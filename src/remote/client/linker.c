/* The linker, which runs on the server. */
#include <stdlib.h>

#include "base/clock.h"
#include "remote/client/call.h"
#include "remote/client/images.h"

/* What lives with a link: its options, and after them its output. */
struct client_linker {
    struct jit jit;
    _Alignas(16) char output[];
};

/* Also makes room for `output_size` bytes. */
static struct client_linker *linker_of(CUlinkState state, size_t output_size, int *server)
{
    client_lock();
    const struct object *object = objects_get_kind(&client.objects, KIND_LINK, (uint64_t)state);
    struct client_linker *linker =
        object ? call_keep(object->id, sizeof *linker + output_size) : NULL;
    if (linker && server)
        *server = object->server;
    client_unlock();
    return linker;
}

CUresult cuLinkCreate_v2(unsigned int numOptions, CUjit_option *options, void **optionValues,
                         CUlinkState *stateOut)
{
    CLIENT_REQUIRE(stateOut);
    struct jit jit;
    CUresult result = images_read_options(&jit, JIT_FOR_LINK, numOptions, options, optionValues);
    if (!result)
        result = send_remote_create_link(NULL, stateOut, jit.count, jit.numbers);
    if (result)
        return result;
    struct client_linker *linker = linker_of(*stateOut, 0, NULL);
    if (!linker)
        return CUDA_ERROR_OUT_OF_MEMORY;
    linker->jit = jit;
    return CUDA_SUCCESS;
}

struct link_input {
    CUlinkState state;
    CUjitInputType type;
    const char *name;
    struct jit jit;
    struct blob log;
};

static CUresult send_input(void *context, struct blob piece)
{
    struct link_input *it = context;
    free((void *)it->log.bytes);
    it->log = (struct blob){0};
    if (!it->jit.count)
        return send_remote_add_to_link(NULL, it->state, it->type, it->name, piece, &it->log);
    return send_remote_add_to_link_with(NULL, it->state, it->type, it->name, it->jit.count,
                                        it->jit.numbers, piece, &it->log);
}

CUresult cuLinkAddData_v2(CUlinkState state, CUjitInputType type, void *data, size_t size,
                          const char *name, unsigned int numOptions, CUjit_option *options,
                          void **optionValues)
{
    CLIENT_REQUIRE(data && size);
    int server;
    struct link_input input = {.state = state, .type = type, .name = name ? name : ""};
    const struct client_linker *linker = linker_of(state, 0, &server);
    if (!linker)
        return CUDA_ERROR_INVALID_HANDLE;
    CUresult result =
        images_read_options(&input.jit, JIT_FOR_LINK_INPUT, numOptions, options, optionValues);
    if (result)
        return result;
    uint64_t start_ns = clock_now_ns();
    result = images_send(server, (struct blob){data, size}, send_input, &input);
    images_report(&linker->jit, input.log, start_ns);
    return result;
}

CUresult cuLinkAddFile_v2(CUlinkState state, CUjitInputType type, const char *path,
                          unsigned int numOptions, CUjit_option *options, void **optionValues)
{
    CLIENT_REQUIRE(path);
    struct blob image = {0};
    CUresult result = images_read_file(path, &image);
    if (!result)
        result = cuLinkAddData_v2(state, type, (void *)image.bytes, image.size, path, numOptions,
                                  options, optionValues);
    free((void *)image.bytes);
    return result;
}

static CUresult fetch_output(CUlinkState state, char *output, size_t size)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t offset = 0; !result && offset < size;) {
        struct blob piece = {0};
        result = send_remote_read_link(NULL, state, offset, &piece);
        if (!result && (!piece.size || piece.size > size - offset))
            result = CUDA_ERROR_UNKNOWN;
        if (!result)
            memcpy(output + offset, piece.bytes, piece.size);
        offset += piece.size;
        free((void *)piece.bytes);
    }
    return result;
}

CUresult cuLinkComplete(CUlinkState state, void **cubinOut, size_t *sizeOut)
{
    CLIENT_REQUIRE(cubinOut);
    size_t size = 0;
    struct blob log = {0};
    uint64_t start_ns = clock_now_ns();
    CUresult result = send_remote_complete_link(NULL, state, &size, &log);
    struct client_linker *linker = size <= LOAD_IMAGE_MAX ? linker_of(state, size + 1, NULL) : NULL;
    images_report(linker ? &linker->jit : &(struct jit){0}, log, start_ns);
    if (result || !linker)
        return result ? result : CUDA_ERROR_OUT_OF_MEMORY;
    linker->output[size] = '\0';
    *cubinOut = linker->output;
    if (sizeOut)
        *sizeOut = size;
    return fetch_output(state, linker->output, size);
}

/* Each public request: its layout on the wire, and its blocking and asynchronous forms. */
#include <errno.h>

#include "remote/library/client.h"

/* As in docs/protocol-calls.md. */
#define LOAD_MODULE 19
#define GET_FUNCTION 1506
#define PRIMARY_CONTEXT 0
#define DEFAULT_STREAM 0
#define NAME_MAX_SIZE (64 * KIB - 1)
#define ARGUMENTS_MAX_SIZE (32 * KIB)

void request_add32(struct request *request, uint32_t value)
{
    wire_put32(request->params + request->params_size, value);
    request->params_size += sizeof value;
}

void request_add64(struct request *request, uint64_t value)
{
    wire_put64(request->params + request->params_size, value);
    request->params_size += sizeof value;
}

static void add_tail(struct request *request, const void *bytes, size_t size)
{
    request_add32(request, size);
    request->tail = bytes;
    request->tail_size = size;
}

static struct request malloc_request(uint64_t size)
{
    struct request request = {.function = WIRE_MALLOC};
    request_add64(&request, 0);
    request_add64(&request, size);
    return request;
}

static struct request free_request(uint64_t address)
{
    struct request request = {.function = WIRE_FREE};
    request_add64(&request, address);
    return request;
}

struct request request_copy(enum wire_copy_kind kind, uint64_t to, uint64_t from, uint64_t size)
{
    struct request request = {.function = WIRE_MEMCPY};
    request_add64(&request, to);
    request_add64(&request, from);
    request_add64(&request, size);
    request_add32(&request, kind);
    return request;
}

static struct request host_copy_request(enum wire_copy_kind direction, uint64_t device_address,
                                        const void *host, size_t size)
{
    return (struct request){
        .function = WIRE_MEMCPY,
        .direction = direction,
        .device_address = device_address,
        .host = (uint8_t *)host,
        .host_size = size,
    };
}

static struct request creating_request(struct kerf_client *client, uint32_t function)
{
    struct request request = {.function = function, .value = client->next_handle++};
    request_add64(&request, PRIMARY_CONTEXT);
    request_add64(&request, request.value);
    return request;
}

static struct request module_request(struct kerf_client *client, const void *image, size_t size)
{
    struct request request = creating_request(client, LOAD_MODULE);
    request_add32(&request, 0); /* options */
    add_tail(&request, image, size);
    return request;
}

static struct request function_request(struct kerf_client *client, uint64_t module,
                                       const char *name)
{
    struct request request = creating_request(client, GET_FUNCTION);
    request_add64(&request, module);
    add_tail(&request, name, strlen(name));
    return request;
}

static struct request launch_request(const struct kerf_launch *launch)
{
    struct request request = {.function = WIRE_LAUNCH};
    request_add64(&request, PRIMARY_CONTEXT);
    request_add64(&request, launch->function);
    request_add64(&request, DEFAULT_STREAM);
    for (int i = 0; i < 3; i++)
        request_add32(&request, launch->grid[i]);
    for (int i = 0; i < 3; i++)
        request_add32(&request, launch->block[i]);
    request_add32(&request, launch->shared_bytes);
    request_add32(&request, 0); /* an ordinary launch */
    request_add32(&request, 0); /* attributes */
    add_tail(&request, launch->arguments, launch->arguments_size);
    return request;
}

/* The session copies a tail as short as these allow, so the user need not keep it. */
static bool is_name(const char *name)
{
    return name && strlen(name) <= NAME_MAX_SIZE;
}

static bool is_launch(const struct kerf_launch *launch)
{
    return launch && launch->arguments_size <= ARGUMENTS_MAX_SIZE &&
           (launch->arguments || !launch->arguments_size);
}

static int run(struct kerf_client *client, struct request request, uint64_t *value)
{
    return operation_run(client, &request, value);
}

static int start(struct kerf_client *client, struct request request, kerf_callback callback,
                 void *user_data)
{
    return operation_start(client, &request, callback, user_data);
}

int kerf_client_malloc(struct kerf_client *client, uint64_t size, uint64_t *address)
{
    return address ? run(client, malloc_request(size), address) : -EINVAL;
}

int kerf_client_malloc_async(struct kerf_client *client, uint64_t size, kerf_callback callback,
                             void *user_data)
{
    return callback ? start(client, malloc_request(size), callback, user_data) : -EINVAL;
}

int kerf_client_free(struct kerf_client *client, uint64_t address)
{
    return run(client, free_request(address), NULL);
}

int kerf_client_free_async(struct kerf_client *client, uint64_t address, kerf_callback callback,
                           void *user_data)
{
    return start(client, free_request(address), callback, user_data);
}

int kerf_client_copy_to_device(struct kerf_client *client, uint64_t to, const void *from,
                               size_t size)
{
    if (size && !from)
        return -EINVAL;
    return run(client, host_copy_request(WIRE_TO_DEVICE, to, from, size), NULL);
}

int kerf_client_copy_to_device_async(struct kerf_client *client, uint64_t to, const void *from,
                                     size_t size, kerf_callback callback, void *user_data)
{
    if (size && !from)
        return -EINVAL;
    return start(client, host_copy_request(WIRE_TO_DEVICE, to, from, size), callback, user_data);
}

int kerf_client_copy_to_host(struct kerf_client *client, void *to, uint64_t from, size_t size)
{
    if (size && !to)
        return -EINVAL;
    return run(client, host_copy_request(WIRE_TO_HOST, from, to, size), NULL);
}

int kerf_client_copy_to_host_async(struct kerf_client *client, void *to, uint64_t from, size_t size,
                                   kerf_callback callback, void *user_data)
{
    if ((size && !to) || !callback)
        return -EINVAL;
    return start(client, host_copy_request(WIRE_TO_HOST, from, to, size), callback, user_data);
}

int kerf_client_copy_on_device(struct kerf_client *client, uint64_t to, uint64_t from,
                               uint64_t size)
{
    return run(client, request_copy(WIRE_ON_DEVICE, to, from, size), NULL);
}

int kerf_client_copy_on_device_async(struct kerf_client *client, uint64_t to, uint64_t from,
                                     uint64_t size, kerf_callback callback, void *user_data)
{
    return start(client, request_copy(WIRE_ON_DEVICE, to, from, size), callback, user_data);
}

int kerf_client_load_module(struct kerf_client *client, const void *image, size_t size,
                            uint64_t *module)
{
    return image && module ? run(client, module_request(client, image, size), module) : -EINVAL;
}

int kerf_client_load_module_async(struct kerf_client *client, const void *image, size_t size,
                                  kerf_callback callback, void *user_data)
{
    if (!image || !callback)
        return -EINVAL;
    return start(client, module_request(client, image, size), callback, user_data);
}

int kerf_client_get_function(struct kerf_client *client, uint64_t module, const char *name,
                             uint64_t *function)
{
    if (!is_name(name) || !function)
        return -EINVAL;
    return run(client, function_request(client, module, name), function);
}

int kerf_client_get_function_async(struct kerf_client *client, uint64_t module, const char *name,
                                   kerf_callback callback, void *user_data)
{
    if (!is_name(name) || !callback)
        return -EINVAL;
    return start(client, function_request(client, module, name), callback, user_data);
}

int kerf_client_launch(struct kerf_client *client, const struct kerf_launch *launch)
{
    return is_launch(launch) ? run(client, launch_request(launch), NULL) : -EINVAL;
}

int kerf_client_launch_async(struct kerf_client *client, const struct kerf_launch *launch,
                             kerf_callback callback, void *user_data)
{
    return is_launch(launch) ? start(client, launch_request(launch), callback, user_data) : -EINVAL;
}

int kerf_client_sync(struct kerf_client *client)
{
    return run(client, (struct request){.function = WIRE_SYNC}, NULL);
}

int kerf_client_sync_async(struct kerf_client *client, kerf_callback callback, void *user_data)
{
    if (!callback)
        return -EINVAL;
    return start(client, (struct request){.function = WIRE_SYNC}, callback, user_data);
}

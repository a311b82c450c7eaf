#include "remote/worker/rig.h"

#include <stdlib.h>

struct rig_answer rig_answer;

bool service_step_aside(struct service *service)
{
    return false;
}

void service_stop(struct service *service, const char *cause)
{
    abort();
}

int service_shared_file(struct service *service)
{
    return -1;
}

bool service_visit(struct service *service, int32_t host, int socket)
{
    return false;
}

bool service_is_plain(const struct service *service)
{
    return false;
}

void service_answer(struct service *service, const struct service_request *request, uint32_t result,
                    const void *data, size_t size)
{
    rig_answer.count++;
    rig_answer.result = result;
    rig_answer.size = size;
    memcpy(rig_answer.data, data, min_u64(size, sizeof rig_answer.data));
}

void service_refuse(struct service *service, const struct service_request *request,
                    enum wire_fault fault)
{
    rig_answer.count++;
    rig_answer.fault = fault;
    rig_answer.result = CUDA_ERROR_UNKNOWN;
}

void *service_buffer(struct service *service, size_t size)
{
    return malloc(size);
}

void service_drop_buffer(struct service *service, void *buffer)
{
    free(buffer);
}

void service_send_piece(struct service *service, const struct service_request *request,
                        void *buffer, size_t size)
{
    free(buffer);
}

void service_answer_buffer(struct service *service, const struct service_request *request,
                           uint32_t result, void *buffer, size_t size)
{
    service_answer(service, request, result, buffer, size);
    free(buffer);
}

bool service_notify(struct service *service, uint32_t kind, const void *data, size_t size)
{
    return false;
}

CUresult rig_send(uint32_t function, bool wants_answer, const void *params, size_t size)
{
    if (!worker.mirrors.send)
        worker_handlers.start(NULL);
    uint8_t *copy = malloc(size + !size);
    memcpy(copy, params, size);
    memset(&rig_answer, 0, offsetof(struct rig_answer, data));
    worker_handlers.execute(NULL, &(struct service_request){function, wants_answer, 1, copy, size});
    free(copy);
    return rig_answer.result;
}

CUdeviceptr rig_malloc(uint64_t size)
{
    return RIG_ASK(WIRE_MALLOC, 0, size) ? 0 : wire_get64(rig_answer.data);
}

CUresult rig_memcpy(uint64_t target, uint64_t source, uint64_t size, uint32_t kind)
{
    uint64_t params[64] = {target, source, size, kind};
    size_t bytes = kind == WIRE_TO_DEVICE ? min_u64(size, sizeof params - 28) : 0;
    return rig_send(WIRE_MEMCPY, true, params, 28 + bytes);
}

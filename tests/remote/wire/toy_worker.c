#include <semaphore.h>
#include <unistd.h>

#include "remote/wire/frame.h"
#include "remote/wire/service.h"
#include "remote/wire/toy.h"

static uint32_t crc;
static sem_t released;

__attribute__((constructor)) static void prepare(void)
{
    sem_init(&released, 0, 0);
}

static void download(struct service *service, const struct service_request *request)
{
    uint64_t total = wire_get64(request->params);
    for (uint64_t done = 0; done < total;) {
        size_t size = min_u64(total - done, WIRE_PIECE);
        uint8_t *piece = service_buffer(service, size);
        if (!piece)
            return;
        toy_fill(piece, done, size);
        done += size;
        service_send_piece(service, request, piece, size);
    }
}

static void execute(struct service *service, const struct service_request *request)
{
    uint32_t result = 0;
    switch (request->function) {
    case TOY_ECHO:
        service_answer(service, request, 0, request->params, request->size);
        return;
    case TOY_FOLD:
        crc = frame_crc(crc, request->params, request->size);
        break;
    case TOY_CRC:
        result = crc;
        break;
    case TOY_DOWNLOAD:
        download(service, request);
        break;
    case TOY_WAIT:
        service_step_aside(service);
        /* fall through */
    case TOY_BLOCK:
        sem_wait(&released);
        break;
    case TOY_RELEASE:
        sem_post(&released);
        break;
    case TOY_NOTIFY:
        service_notify(service, TOY_NOTIFY, request->params, request->size);
        break;
    case TOY_PID:
        result = getpid();
        break;
    default:
        service_refuse(service, request, WIRE_UNKNOWN);
        return;
    }
    service_answer(service, request, result, NULL, 0);
}

static void notice(struct service *service, uint32_t kind, const void *data, size_t size)
{
    if (kind == 0)
        sem_post(&released);
}

const struct service_handlers worker_handlers = {.execute = execute, .notice = notice};

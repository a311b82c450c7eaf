/*
 * The remote libnvidia-ml.so.1's figures, from the servers in KERF_DEVICE. It has sessions of its
 * own, since a monitor loads no libcuda.so.1.
 */
#include "libs/nvml/source.h"

#include <errno.h>
#include <remote/calls/structures.h>
#include <stdlib.h>

#include "base/diag.h"
#include "cuda/extension.h"
#include "cuda/image/needs.h"
#include "cuda/uuid.h"
#include "remote/client/nvml/processes.h"

#define SERVERS_MAX 16

/* So that a monitor's hook knows whose figures these are. */
const struct driver_extension kerf_driver_extension = {EXTENSION_VERSION, .is_remote = true};

static struct {
    struct session *session;
    /* For its questions. The texts are copies of ours. */
    struct session_options options;
    bool lists_no_clients;
    int device_count;
} servers[SERVERS_MAX];
static size_t server_count;

static int ask(struct session *session, uint32_t ordinal, int *device_count,
               struct device_figures *figures)
{
    uint8_t request[12], reply[sizeof *device_count + sizeof *figures];
    wire_put64(request, CONTEXT_NONE);
    wire_put32(request + 8, ordinal);
    struct session_call call = {.function = ID_remote_device_figures,
                                .params = request,
                                .params_size = sizeof request,
                                .reply = reply,
                                .reply_capacity = sizeof reply};
    int status = session_call(session, &call);
    struct codec codec;
    codec_init(&codec);
    codec_start_reading(&codec, call.reply, status ? 0 : call.reply_size);
    CODEC_VALUE(&codec, *device_count);
    codec_device_figures(&codec, figures);
    if (call.reply_allocated)
        free(call.reply);
    return status ? status : call.result || codec.result || *device_count < 0 ? -EIO : 0;
}

/* As the driver does, so that both tell a program the same. The answer does not matter. */
static void ask_for_chip(struct session *session, struct chip_choice choice)
{
    uint8_t request[16];
    wire_put64(request, CONTEXT_NONE);
    wire_put32(request + 8, choice.chip->architecture);
    wire_put32(request + 12, choice.is_set);
    struct session_call call = {
        .function = ID_remote_want_chip, .params = request, .params_size = sizeof request};
    if (choice.is_set || choice.chip->architecture != CHIP_DEFAULT)
        session_call(session, &call);
    if (call.reply_allocated)
        free(call.reply);
}

/* The number of its devices, or a negative errno after a message. */
static int add_server(const char *address, struct session_options options,
                      struct chip_choice choice)
{
    struct wire_error error = {"KERF_DEVICE names too many servers"};
    options.address = address;
    if (server_count == SERVERS_MAX ||
        session_open(&options, &servers[server_count].session, &error)) {
        diag("%s", error.text);
        return -ENOTCONN;
    }
    struct session *session = servers[server_count].session;
    options.address = strdup(address);
    options.key_file = options.key_file ? realpath(options.key_file, NULL) : NULL;
    servers[server_count].options = options;
    servers[server_count].lists_no_clients = !options.address;
    int *count = &servers[server_count++].device_count;
    ask_for_chip(session, choice);
    int status = ask(session, UINT32_MAX, count, &(struct device_figures){0});
    if (status)
        diag("%s: the server's driver did not start", address);
    return status ? status : (int)min_u64(*count, NVML_SOURCE_DEVICES_MAX);
}

int nvml_source_open(void)
{
    struct session_options options = {.is_monitor = true};
    struct wire_error error = {"KERF_DEVICE names no server"};
    const char *setting = getenv("KERF_DEVICE");
    if (!setting || session_options_from_environment(&options, &error)) {
        diag("%s", error.text);
        return -EINVAL;
    }
    struct chip_choice choice;
    if (!needs_choose_chip(&choice))
        return -EINVAL;
    char *list = strdup(setting);
    int total = list ? 0 : -ENOMEM;
    for (char *rest = list; rest && total >= 0;) {
        int count = add_server(strsep(&rest, ","), options, choice);
        total = count < 0 ? count : total + count;
    }
    free(list);
    if (total < 0)
        nvml_source_close();
    return total;
}

void nvml_source_close(void)
{
    while (server_count) {
        session_free(servers[--server_count].session);
        free((char *)servers[server_count].options.address);
        free((char *)servers[server_count].options.key_file);
    }
}

/* Few programs call nvmlShutdown. */
__attribute__((destructor)) static void stop(void)
{
    session_end_all();
}

int nvml_source_read(unsigned index, struct nvml_figures *figures)
{
    size_t server = 0;
    while (server + 1 < server_count && index >= (unsigned)servers[server].device_count)
        index -= servers[server++].device_count;
    bool wants_processes = figures->wants_processes;
    struct device_figures sent = {0};
    int status = ask(servers[server].session, index, &(int){0}, &sent);
    *figures = (struct nvml_figures){.pci_domain = sent.pci_domain,
                                     .pci_bus = sent.pci_bus,
                                     .pci_device = sent.pci_device,
                                     .architecture = sent.architecture,
                                     .memory_total = sent.memory_total,
                                     .memory_used = sent.memory_used,
                                     .busy_percent = sent.busy_percent};
    memcpy(figures->name, sent.name, sizeof figures->name - 1);
    uuid_text(&sent.uuid, figures->uuid);
    if (status || !wants_processes)
        return status;
    if (!servers[server].lists_no_clients)
        status = processes_read(&servers[server].options, figures);
    servers[server].lists_no_clients |= status == -ENOTSUP;
    return servers[server].lists_no_clients ? -ENOTSUP : status;
}

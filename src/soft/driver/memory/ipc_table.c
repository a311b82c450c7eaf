#include "soft/driver/memory/ipc_table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/diag.h"
#include "soft/driver/memory/arena.h"

/* The last character is the version of handles and records. */
#define HANDLE_MAGIC "kerfipc1"
/* In place of a process: the descriptor is one of the process that opens the handle. */
#define PID_OPENER (-1)
#define RECORD_COUNT (ARENA_TABLE_SIZE / sizeof(struct ipc_record))

struct handle {
    char magic[sizeof HANDLE_MAGIC - 1];
    int32_t pid, fd;
    uint64_t index;
    uint64_t secret[2];
};

static struct ipc_record *table;
/* Goes round, so that a record which others may still have mapped is reused as late as can be. */
static size_t cursor;

CUresult ipc_offer(enum ipc_kind kind, struct ipc_record **record)
{
    if (!table) {
        void *mapped =
            mmap(NULL, ARENA_TABLE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, arena_file(), 0);
        REQUIRE_MEMORY(mapped != MAP_FAILED);
        madvise(mapped, ARENA_TABLE_SIZE, MADV_DONTFORK);
        table = mapped;
    }
    for (size_t tried = 0; tried < RECORD_COUNT; tried++) {
        *record = &table[cursor++ % RECORD_COUNT];
        if ((*record)->kind != IPC_UNUSED)
            continue;
        REQUIRE_OR(getentropy((*record)->secret, sizeof(*record)->secret) == 0,
                   CUDA_ERROR_OPERATING_SYSTEM);
        (*record)->kind = kind;
        (*record)->passed = (*record)->recorded;
        return CUDA_SUCCESS;
    }
    DIAG_ONCE("a process can share %zu allocations and events at a time; free some",
              (size_t)RECORD_COUNT);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

void ipc_revoke(struct ipc_record *record)
{
    record->kind = IPC_UNUSED;
}

void ipc_write_handle(const struct ipc_record *record, void *bytes)
{
    struct handle handle = {HANDLE_MAGIC,
                            getpid(),
                            arena_file(),
                            record - table,
                            {record->secret[0], record->secret[1]}};
    memset(bytes, 0, CU_IPC_HANDLE_SIZE);
    memcpy(bytes, &handle, sizeof handle);
}

int ipc_copy_file(void)
{
    return fcntl(arena_file(), F_DUPFD_CLOEXEC, 0);
}

void ipc_point_at_file(void *bytes, int file)
{
    struct handle handle;
    memcpy(&handle, bytes, sizeof handle);
    handle.pid = PID_OPENER;
    handle.fd = file;
    memcpy(bytes, &handle, sizeof handle);
}

static bool is_arena_file(const char *path)
{
    static const char expected[] = "/memfd:" ARENA_FILE_NAME " (deleted)";
    char target[sizeof expected];
    return readlink(path, target, sizeof target) == sizeof expected - 1 &&
           memcmp(target, expected, sizeof expected - 1) == 0;
}

static CUresult open_record(const struct handle *handle, enum ipc_kind kind,
                            struct ipc_record *record, int *fd)
{
    REQUIRE_OR(memcmp(handle->magic, HANDLE_MAGIC, sizeof handle->magic) == 0 &&
                   handle->index < RECORD_COUNT,
               CUDA_ERROR_INVALID_HANDLE);
    /* As with CUDA, a process cannot open what it has offered itself. */
    REQUIRE_OR(handle->pid != getpid(), CUDA_ERROR_INVALID_CONTEXT);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d",
             handle->pid == PID_OPENER ? getpid() : handle->pid, handle->fd);
    errno = 0;
    *fd = is_arena_file(path) ? open(path, O_RDWR | O_CLOEXEC | O_NOCTTY) : -1;
    if (*fd < 0 && errno == EACCES)
        diag("cannot open the device memory of process %d; both processes must belong to one user",
             handle->pid);
    REQUIRE_OR(*fd >= 0, CUDA_ERROR_INVALID_HANDLE);
    if (pread(*fd, record, sizeof *record, handle->index * sizeof *record) == sizeof *record &&
        record->kind == kind && memcmp(record->secret, handle->secret, sizeof record->secret) == 0)
        return CUDA_SUCCESS;
    close(*fd);
    return CUDA_ERROR_INVALID_HANDLE;
}

CUresult ipc_open(const void *bytes, enum ipc_kind kind, struct ipc_record *record, int *fd)
{
    struct handle handle;
    memcpy(&handle, bytes, sizeof handle);
    return open_record(&handle, kind, record, fd);
}

CUresult ipc_map_record(const void *bytes, struct ipc_record **record)
{
    struct handle handle;
    struct ipc_record copy;
    int fd;
    memcpy(&handle, bytes, sizeof handle);
    TRY(open_record(&handle, IPC_EVENT, &copy, &fd));
    uint64_t offset = handle.index * sizeof copy, into_page = offset % getpagesize();
    char *page =
        mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset - into_page);
    close(fd);
    REQUIRE_MEMORY(page != MAP_FAILED);
    *record = (struct ipc_record *)(page + into_page);
    return CUDA_SUCCESS;
}

void ipc_unmap_record(struct ipc_record *record)
{
    munmap((char *)record - (uintptr_t)record % getpagesize(), getpagesize());
}

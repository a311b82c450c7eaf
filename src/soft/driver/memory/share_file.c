#include "soft/driver/memory/share_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "soft/driver/memory/arena.h"
#include "soft/driver/memory/mapping.h"

/* The last character is the label's version. */
#define LABEL_MAGIC "kerfshr1"
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

struct label {
    char magic[sizeof LABEL_MAGIC - 1];
    uint32_t kind;
    int32_t device_index; /* or ON_HOST */
};

CUresult share_file_create(enum share_kind kind, CUdevice device, uint64_t size, int *fd)
{
    struct label label = {LABEL_MAGIC, kind,
                          device == ON_HOST ? ON_HOST : (int32_t)driver.device_index[device]};
    *fd = memfd_create("kerf-shared-memory", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    REQUIRE_OR(*fd >= 0, CUDA_ERROR_OPERATING_SYSTEM);
    if (pwrite(*fd, &label, sizeof label, size) == sizeof label &&
        fcntl(*fd, F_ADD_SEALS, SEALS) == 0)
        return CUDA_SUCCESS;
    close(*fd);
    *fd = -1;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult share_file_read(int fd, enum share_kind kind, CUmemLocation *location, uint64_t *size)
{
    struct stat status;
    struct label label;
    int seals = fcntl(fd, F_GET_SEALS);
    REQUIRE(seals >= 0 && (seals & SEALS) == SEALS && fstat(fd, &status) == 0 &&
            status.st_size % GRANULE == sizeof label);
    *size = status.st_size - sizeof label;
    REQUIRE(pread(fd, &label, sizeof label, *size) == sizeof label && label.kind == kind &&
            memcmp(label.magic, LABEL_MAGIC, sizeof label.magic) == 0);
    if (label.device_index == ON_HOST) {
        *location = (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA, 0};
        return CUDA_SUCCESS;
    }
    *location = (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device_with_index(label.device_index)};
    REQUIRE_DEVICE(location->id);
    return CUDA_SUCCESS;
}

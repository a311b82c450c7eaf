#include "soft/driver/memory/virtual.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "soft/driver/memory/curtain.h"
#include "soft/driver/memory/physical.h"
#include "soft/driver/queue/stream.h"

struct reservation {
    struct list link;
    uint64_t address, size;
    struct heap_block *addresses; /* NULL outside the arena */
};

struct view {
    struct allocation allocation;
    struct mapping mapping;
    struct physical *physical;
};

static struct list reservations = LIST_EMPTY_INIT(reservations);

static struct reservation *reservation_holding(uint64_t address)
{
    list_for_each (reservation, &reservations, struct reservation, link) {
        if (address - reservation->address < reservation->size)
            return reservation;
    }
    return NULL;
}

void virtual_reservation(const struct allocation *allocation, uint64_t *address, uint64_t *size)
{
    const struct reservation *reservation = reservation_holding(allocation->address);
    *address = reservation->address;
    *size = reservation->size;
}

CUmemAllocationHandleType virtual_handle_types(const struct allocation *allocation)
{
    return ((const struct view *)allocation)->physical->properties.requestedHandleTypes;
}

static bool reserve_outside(uint64_t address, uint64_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *got = mmap((void *)address, size, PROT_NONE, flags, -1, 0);
    if (got != MAP_FAILED && got != (void *)address)
        munmap(got, size);
    return got == (void *)address;
}

/* The wanted address is a hint: where it is taken, any other will do. */
static bool reserve(struct reservation *reservation, uint64_t wanted, uint64_t alignment)
{
    uint64_t taken = align_up(reservation->size, GRANULE);
    if (wanted && wanted % alignment == 0) {
        reservation->address = wanted;
        if (arena_contains(wanted) ? !!(reservation->addresses = arena_take_at(wanted, taken))
                                   : reserve_outside(wanted, reservation->size))
            return true;
    }
    reservation->addresses = arena_take(taken, alignment);
    if (reservation->addresses)
        reservation->address = reservation->addresses->address;
    return reservation->addresses;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    DRIVER_CALL();
    REQUIRE(ptr && size && (size | addr) % getpagesize() == 0 && !(alignment & (alignment - 1)) &&
            flags == 0);
    REQUIRE_MEMORY(size <= ALLOCATION_MAX && alignment <= ALLOCATION_MAX);
    struct reservation *reservation = calloc(1, sizeof *reservation);
    REQUIRE_MEMORY(reservation);
    reservation->size = size;
    if (!reserve(reservation, addr, max_u64(alignment, GRANULE))) {
        free(reservation);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    list_append(&reservations, &reservation->link);
    *ptr = reservation->address;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    DRIVER_CALL();
    /* Outside the arena the addresses really go, and a copy that is still queued would crash. */
    if (!arena_contains(ptr))
        TRY(stream_wait_everything());
    struct reservation *reservation = reservation_holding(ptr);
    REQUIRE(reservation && reservation->address == ptr && reservation->size == size &&
            !allocation_overlapping(ptr, size));
    if (reservation->addresses) {
        arena_clear(ptr, size);
        arena_give(reservation->addresses);
    } else {
        munmap((void *)ptr, size);
    }
    list_remove(&reservation->link);
    free(reservation);
    return CUDA_SUCCESS;
}

/* Reservations that lie side by side count as one. */
static bool is_reserved(uint64_t address, uint64_t size)
{
    for (const struct reservation *next; (next = reservation_holding(address));) {
        uint64_t room = next->address + next->size - address;
        if (size <= room)
            return true;
        /* A mapping is undone in one way, so it lies wholly inside the arena or wholly outside. */
        if (arena_contains(address) != arena_contains(address + room))
            break;
        address += room;
        size -= room;
    }
    return false;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    DRIVER_CALL();
    struct physical *physical = object_find((void *)handle, OBJECT_PHYSICAL);
    REQUIRE(physical && size && (ptr | size | offset) % GRANULE == 0 && flags == 0);
    REQUIRE(size <= physical->size && offset <= physical->size - size);
    REQUIRE(is_reserved(ptr, size) && !allocation_overlapping(ptr, size));
    struct view *view = malloc(sizeof *view);
    REQUIRE_MEMORY(view);
    *view = (struct view){
        .allocation = {.address = ptr,
                       .size = size,
                       .kind = ALLOCATION_VIRTUAL,
                       .device = physical->device == ON_HOST ? 0 : physical->device,
                       .on_host = physical->device == ON_HOST},
        .mapping = {.address = ptr, .size = size},
        .physical = physical,
    };
    if (!arena_overlay(ptr, size, physical->fd, physical->offset + offset) ||
        allocation_add_mapped(&view->allocation, &view->mapping) != CUDA_SUCCESS) {
        arena_restore(ptr, size);
        free(view);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    physical->mappings++;
    return CUDA_SUCCESS;
}

/* The range must be whole mappings, side by side. */
static CUresult check_mapped(uint64_t address, uint64_t size)
{
    const struct allocation *first = allocation_at(address, ALLOCATION_VIRTUAL);
    REQUIRE(size && first && allocation_covers(first, address, size));
    const struct allocation *last = allocation_holding(address + size - 1);
    REQUIRE(last->address + last->size == address + size);
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    DRIVER_CALL();
    TRY(check_mapped(ptr, size));
    for (uint64_t address = ptr; address < ptr + size;) {
        struct view *view = allocation_at(address, ALLOCATION_VIRTUAL);
        allocation_remove(&view->allocation);
        mapping_remove(&view->mapping);
        arena_restore(address, view->mapping.size);
        address += view->mapping.size;
        view->physical->mappings--;
        physical_collect(view->physical);
        free(view);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    DRIVER_CALL();
    REQUIRE(desc && count);
    TRY(check_mapped(ptr, size));
    for (uint64_t address = ptr; address < ptr + size;) {
        struct view *view = allocation_at(address, ALLOCATION_VIRTUAL);
        for (size_t i = 0; i < count; i++)
            REQUIRE(desc[i].location.type != CU_MEM_LOCATION_TYPE_HOST_NUMA ||
                    view->physical->properties.location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA);
        TRY(access_apply(&view->mapping.access, desc, count));
        TRY(mapping_update(&view->mapping));
        curtain_set(address, view->mapping.size, view->mapping.access.host);
        address += view->mapping.size;
    }
    return CUDA_SUCCESS;
}

static CUresult find_view(uint64_t address, struct view **view)
{
    struct allocation *allocation = allocation_holding(address);
    REQUIRE(allocation && allocation->kind == ALLOCATION_VIRTUAL);
    *view = (struct view *)allocation;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location, CUdeviceptr ptr)
{
    DRIVER_CALL();
    struct view *view;
    CUdevice device;
    REQUIRE(flags);
    TRY(location_device(location, &device));
    TRY(find_view(ptr, &view));
    *flags = access_flags(&view->mapping.access, device);
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *addr)
{
    DRIVER_CALL();
    struct view *view;
    REQUIRE(handle);
    TRY(find_view((uintptr_t)addr, &view));
    REQUIRE_MEMORY(object_publish(&view->physical->object, OBJECT_PHYSICAL));
    view->physical->holds++;
    *handle = (uintptr_t)view->physical;
    return CUDA_SUCCESS;
}

/*
 * Advice about managed memory. Host and device share its pages here, so nothing has to move; what
 * the program says is kept so that it can be asked for.
 */
#include <sched.h>
#include <stdlib.h>

#include "soft/driver/memory/allocation.h"
#include "soft/driver/memory/curtain.h"
#include "soft/driver/queue/stream.h"
#include "soft/engine/exec.h"

#define FIRST_NUMA_PLACE (2 + HARDWARE_DEVICES_MAX)

/* Of one page. A place is 0 for none, 1 for the host, a device plus 2, or a NUMA node after those.
 */
struct advice {
    uint32_t accessed_by; /* a bit for each place */
    uint16_t preferred, prefetched;
    bool read_mostly;
};

struct pages {
    struct advice *first, *end;
};

/* A device, CU_DEVICE_CPU or CU_DEVICE_INVALID. */
static int place_id(unsigned place)
{
    return place >= FIRST_NUMA_PLACE ? CU_DEVICE_CPU : (int)place + CU_DEVICE_INVALID;
}

static int place_number(unsigned place)
{
    return place >= FIRST_NUMA_PLACE ? (int)(place - FIRST_NUMA_PLACE) : place_id(place);
}

static CUresult find_place(const CUmemLocation *location, uint16_t *place)
{
    CUdevice device;
    unsigned node = location->id;
    TRY(location_device(location, &device));
    if (location->type == CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT && getcpu(NULL, &node) != 0)
        node = 0;
    *place = location->type >= CU_MEM_LOCATION_TYPE_HOST_NUMA
                 ? FIRST_NUMA_PLACE + node
                 : (unsigned)((device == ON_HOST ? CU_DEVICE_CPU : device) - CU_DEVICE_INVALID);
    return CUDA_SUCCESS;
}

static CUresult find_pages(CUdeviceptr address, size_t size, struct pages *pages)
{
    struct allocation *allocation = allocation_holding(address);
    REQUIRE(size && allocation && allocation->managed &&
            allocation_covers(allocation, address, size));
    if (!allocation->advice)
        allocation->advice = calloc(allocation->size / EXEC_PAGE_SIZE + 2, sizeof(struct advice));
    REQUIRE_MEMORY(allocation->advice);
    uint64_t base = allocation->address / EXEC_PAGE_SIZE;
    pages->first = &allocation->advice[address / EXEC_PAGE_SIZE - base];
    pages->end = &allocation->advice[(address + size - 1) / EXEC_PAGE_SIZE - base + 1];
    return CUDA_SUCCESS;
}

CUresult cuMemAdvise(CUdeviceptr devPtr, size_t count, CUmem_advise advice, CUmemLocation location)
{
    DRIVER_CALL();
    struct pages pages;
    uint16_t place = 0;
    REQUIRE(advice >= CU_MEM_ADVISE_SET_READ_MOSTLY && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY);
    TRY(find_pages(devPtr, count, &pages));
    if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice >= CU_MEM_ADVISE_SET_ACCESSED_BY)
        TRY(find_place(&location, &place));
    REQUIRE(advice < CU_MEM_ADVISE_SET_ACCESSED_BY || place < FIRST_NUMA_PLACE);
    for (struct advice *page = pages.first; page < pages.end; page++) {
        if (advice <= CU_MEM_ADVISE_UNSET_READ_MOSTLY)
            page->read_mostly = advice == CU_MEM_ADVISE_SET_READ_MOSTLY;
        else if (advice <= CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION)
            page->preferred = place;
        else if (advice == CU_MEM_ADVISE_SET_ACCESSED_BY)
            page->accessed_by |= 1u << place;
        else
            page->accessed_by &= ~(1u << place);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemPrefetchAsync(CUdeviceptr devPtr, size_t count, CUmemLocation location,
                            unsigned int flags, CUstream hStream)
{
    STREAM_CALL(stream, hStream);
    struct pages pages;
    uint16_t place;
    REQUIRE(flags == 0);
    TRY(find_pages(devPtr, count, &pages));
    TRY(find_place(&location, &place));
    for (struct advice *page = pages.first; page < pages.end; page++)
        page->prefetched = place;
    curtain_open(TOUCHER_DRIVER);
    moves_bring(devPtr, count, place_id(place) == CU_DEVICE_CPU ? TOUCHER_HOST : TOUCHER_KERNEL);
    curtain_close(TOUCHER_DRIVER);
    return stream->capture ? CUDA_SUCCESS : stream_order(stream);
}

/* All streams, and the host, can always reach managed memory here. */
CUresult cuStreamAttachMemAsync(CUstream hStream, CUdeviceptr dptr, size_t length,
                                unsigned int flags)
{
    STREAM_CALL(stream, hStream);
    const struct allocation *allocation = allocation_holding(dptr);
    REQUIRE(allocation && allocation->managed && (!length || length == allocation->size));
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST ||
            (flags == CU_MEM_ATTACH_SINGLE && !stream_is_legacy(stream)));
    return stream->capture ? CUDA_SUCCESS : stream_order(stream);
}

/* What holds for every page. */
static struct advice common_advice(struct pages pages)
{
    struct advice common = *pages.first;
    for (const struct advice *page = pages.first; page < pages.end; page++) {
        common.accessed_by &= page->accessed_by;
        common.read_mostly &= page->read_mostly;
        common.preferred = page->preferred == common.preferred ? common.preferred : 0;
        common.prefetched = page->prefetched == common.prefetched ? common.prefetched : 0;
    }
    return common;
}

static CUmemLocationType place_type(unsigned place)
{
    if (!place)
        return CU_MEM_LOCATION_TYPE_INVALID;
    if (place >= FIRST_NUMA_PLACE)
        return CU_MEM_LOCATION_TYPE_HOST_NUMA;
    return place_id(place) == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST
                                            : CU_MEM_LOCATION_TYPE_DEVICE;
}

CUresult cuMemRangeGetAttribute(void *data, size_t dataSize, CUmem_range_attribute attribute,
                                CUdeviceptr devPtr, size_t count)
{
    DRIVER_CALL();
    struct pages pages;
    int *values = data;
    REQUIRE(data && dataSize && dataSize % sizeof *values == 0);
    TRY(find_pages(devPtr, count, &pages));
    struct advice advice = common_advice(pages);
    if (attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY) {
        uint32_t places = advice.accessed_by;
        for (size_t i = 0; i < dataSize / sizeof *values; i++, places &= places - 1)
            values[i] = place_id(places ? __builtin_ctz(places) : 0);
        return CUDA_SUCCESS;
    }
    const int answers[] = {
        [CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY] = advice.read_mostly,
        [CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION] = place_id(advice.preferred),
        [CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID] = place_number(advice.preferred),
        [CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE] = place_type(advice.preferred),
        [CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION] = place_id(advice.prefetched),
        [CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID] = place_number(advice.prefetched),
        [CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE] = place_type(advice.prefetched),
    };
    REQUIRE(dataSize == sizeof *values && attribute > 0 && attribute < ARRAY_SIZE(answers));
    *values = answers[attribute];
    return CUDA_SUCCESS;
}

CUresult cuMemRangeGetAttributes(void **data, size_t *dataSizes, CUmem_range_attribute *attributes,
                                 size_t numAttributes, CUdeviceptr devPtr, size_t count)
{
    REQUIRE_READY();
    REQUIRE(data && dataSizes && attributes && numAttributes);
    for (size_t i = 0; i < numAttributes; i++)
        TRY(cuMemRangeGetAttribute(data[i], dataSizes[i], attributes[i], devPtr, count));
    return CUDA_SUCCESS;
}

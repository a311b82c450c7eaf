/*
 * The lock is not held across the driver's calls. A handle's value may be given out again as soon
 * as the driver has it back, so a handle is let go of before the call, and restored if that fails.
 */
#include "share/hook/physical.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "share/hook/account.h"
#include "share/hook/loans.h"
#include "share/hook/log.h"
#include "share/hook/state.h"
#include "share/ledger/files.h"

/* How old a review may be at an allocation, and in a process that makes no calls. */
#define REVIEW_NS (10 * NS_PER_MS)
#define IDLE_REVIEW_NS (100 * NS_PER_MS)

struct physical {
    struct physical *next_shared; /* in the list of those that physical_review looks at */
    CUmemGenericAllocationHandle handle;
    struct device *device;
    uint64_t bytes;
    size_t handles, users;
    bool is_charged, is_listed;
    bool is_lent_for_good; /* in a way that does not tell when it ends */
    struct loan *loans;
    int borrowed; /* our copy of the descriptor that it was imported from, or -1 */
    struct loan_mark mark;
};

static void lock(void)
{
    pthread_mutex_lock(&hook.virtual_memory.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&hook.virtual_memory.lock);
}

/* A driver may number its handles from 0, which is no key. */
static uint64_t key_of(CUmemGenericAllocationHandle handle)
{
    return handle + 1;
}

static struct physical *find(CUmemGenericAllocationHandle handle)
{
    return map_get(&hook.virtual_memory.by_handle, key_of(handle));
}

/* What other processes do changes this one's charge, which its siblings must see. */
static void *keep_reviewing(void *unused)
{
    for (bool goes_on = true; goes_on;) {
        clock_sleep_until(clock_now_ns() + IDLE_REVIEW_NS);
        physical_review(false);
        lock();
        goes_on = hook.virtual_memory.has_reviewer = hook.virtual_memory.shared != NULL;
        unlock();
    }
    return NULL;
}

static void list_as_shared(struct physical *physical)
{
    if (physical->is_listed)
        return;
    physical->is_listed = true;
    physical->next_shared = hook.virtual_memory.shared;
    hook.virtual_memory.shared = physical;
    hook.virtual_memory.any_shared = true;
    if (!hook.virtual_memory.has_reviewer)
        hook.virtual_memory.has_reviewer = !thread_start(NULL, "kerf-loans", keep_reviewing, NULL);
}

static void add_loan(struct physical *physical, struct loan *loan)
{
    loan->next = physical->loans;
    physical->loans = loan;
}

static void end_returned_loans(struct physical *physical)
{
    for (struct loan **link = &physical->loans, *loan; (loan = *link);) {
        if (loan_is_out(loan)) {
            link = &loan->next;
        } else {
            *link = loan->next;
            loan_end(&hook.virtual_memory.files, loan);
        }
    }
}

/* A copy of a descriptor that we pay for would keep its own loan from ending. */
static bool is_over(struct physical *physical)
{
    if (physical->handles || physical->users || physical->is_lent_for_good)
        return false;
    if (!physical->is_charged)
        end_returned_loans(physical);
    if (physical->borrowed >= 0 && (physical->is_charged || !physical->loans)) {
        close(physical->borrowed);
        physical->borrowed = -1;
    }
    end_returned_loans(physical);
    return !physical->loans;
}

/* `entry` is the call to name in the log, or NULL. */
static void destroy(const struct wrapped *entry, struct physical *physical)
{
    if (physical->is_charged)
        tenant_release(physical->device->budget, physical->bytes);
    if (physical->is_charged && entry)
        log_free(entry, CALL_FREE, physical->device, physical->handle, physical->bytes,
                 CUDA_SUCCESS);
    free(physical);
}

static void take_over_if_unpaid(struct physical *physical)
{
    if (physical->is_charged || physical->borrowed < 0 ||
        loan_is_paid(physical->borrowed, physical->mark))
        return;
    struct loan *loan =
        loan_take_over(&hook.virtual_memory.files, physical->borrowed, physical->mark);
    if (!loan && loan_is_paid(physical->borrowed, physical->mark))
        return;
    if (loan)
        add_loan(physical, loan);
    physical->is_charged = true;
    tenant_charge(physical->device->budget, physical->bytes);
    tenant_note_peak(physical->device->budget);
}

static bool review(void)
{
    bool gave_room = false;
    for (struct physical **link = &hook.virtual_memory.shared, *physical; (physical = *link);) {
        if (is_over(physical)) {
            *link = physical->next_shared;
            gave_room |= physical->is_charged;
            destroy(NULL, physical);
        } else {
            take_over_if_unpaid(physical);
            link = &physical->next_shared;
        }
    }
    hook.virtual_memory.any_shared = hook.virtual_memory.shared != NULL;
    hook.virtual_memory.reviewed_at = clock_now_ns();
    return gave_room;
}

bool physical_review(bool is_urgent)
{
    if (LIKELY(!hook.virtual_memory.any_shared))
        return false;
    lock();
    bool gave_room =
        (is_urgent || clock_now_ns() - hook.virtual_memory.reviewed_at > REVIEW_NS) && review();
    unlock();
    return gave_room;
}

static void unlist(const struct physical *physical)
{
    struct physical **link = &hook.virtual_memory.shared;
    while (*link != physical)
        link = &(*link)->next_shared;
    *link = physical->next_shared;
}

static void release_if_unused(const struct wrapped *entry, struct physical *physical)
{
    if (physical->handles || physical->users)
        return;
    if (find(physical->handle) == physical)
        map_remove(&hook.virtual_memory.by_handle, key_of(physical->handle));
    if (!is_over(physical)) {
        list_as_shared(physical);
        return;
    }
    if (physical->is_listed)
        unlist(physical);
    destroy(entry, physical);
}

struct physical *physical_hold(CUmemGenericAllocationHandle handle)
{
    lock();
    struct physical *physical = find(handle);
    if (physical)
        physical->users++;
    unlock();
    return physical;
}

void physical_drop(const struct wrapped *entry, struct physical *physical)
{
    if (!physical)
        return;
    lock();
    physical->users--;
    release_if_unused(entry, physical);
    unlock();
}

/* Under the lock. Without host memory for the record, a charge stays until the process ends. */
static struct physical *remember(struct physical model)
{
    struct physical *physical = malloc(sizeof *physical);
    if (!physical)
        return NULL;
    *physical = model;
    if (!map_put(&hook.virtual_memory.by_handle, key_of(model.handle), physical))
        return physical;
    free(physical);
    return NULL;
}

/* Under the lock. The value of a released handle may come back for memory that is not counted. */
static void forget_handle(CUmemGenericAllocationHandle handle)
{
    const struct physical *earlier = find(handle);
    if (earlier && !earlier->handles)
        map_remove(&hook.virtual_memory.by_handle, key_of(handle));
}

WRAP(cuMemCreate,
     (CUmemGenericAllocationHandle * handle, size_t bytes, const CUmemAllocationProp *properties,
      unsigned long long flags),
     (handle, bytes, properties, flags))
{
    struct device *device = NULL;
    CUresult result = properties && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE
                          ? device_get(properties->location.id, &device)
                          : CUDA_SUCCESS;
    if (result)
        return result;
    physical_review(false);
    if (device && !account_make_room(device, bytes))
        return account_refuse(entry, CALL_ALLOCATE, device, bytes);

    result = next(handle, bytes, properties, flags);
    lock();
    if (!result && device)
        remember((struct physical){.handle = *handle,
                                   .device = device,
                                   .bytes = bytes,
                                   .handles = 1,
                                   .is_charged = true,
                                   .borrowed = -1});
    else if (!result)
        forget_handle(*handle);
    unlock();
    if (result && device)
        tenant_release(device->budget, bytes);
    if (device)
        account_conclude(entry, CALL_ALLOCATE, device, bytes, result, result ? 0 : *handle);
    return result;
}

WRAP(cuMemRetainAllocationHandle, (CUmemGenericAllocationHandle * handle, void *address),
     (handle, address))
{
    CUresult result = next(handle, address);
    lock();
    struct physical *physical = result ? NULL : find(*handle);
    if (physical)
        physical->handles++;
    unlock();
    return result;
}

WRAP(cuMemRelease, (CUmemGenericAllocationHandle handle), (handle))
{
    lock();
    struct physical *physical = find(handle);
    if (physical && !physical->handles)
        physical = NULL;
    if (physical) {
        physical->handles--;
        physical->users++;
    }
    unlock();
    CUresult result = next(handle);
    lock();
    if (physical) {
        physical->handles += result != CUDA_SUCCESS;
        physical->users--;
        release_if_unused(entry, physical);
    }
    unlock();
    return result;
}

/* A driver may give the same open file each time, and one mark is enough. */
static void lend(struct physical *physical, const void *shared, CUmemAllocationHandleType type)
{
    bool is_descriptor = type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    if (is_descriptor && loan_mark_of(*(const int *)shared).offset)
        return;
    end_returned_loans(physical);
    struct loan *loan =
        is_descriptor ? loan_make(&hook.virtual_memory.files, *(const int *)shared, physical->bytes)
                      : NULL;
    if (loan)
        add_loan(physical, loan);
    else
        physical->is_lent_for_good = true;
}

/* With no quota, the descriptors that this costs would buy nothing. */
static bool is_under_quota(const struct device *device)
{
    return tenant_memory_limit(device->budget) != UNLIMITED;
}

WRAP(cuMemExportToShareableHandle,
     (void *shared, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
      unsigned long long flags),
     (shared, handle, type, flags))
{
    struct physical *physical = physical_hold(handle);
    CUresult result = next(shared, handle, type, flags);
    if (!result && physical && is_under_quota(physical->device)) {
        lock();
        lend(physical, shared, type);
        unlock();
    }
    physical_drop(entry, physical);
    return result;
}

/* NULL where it is not device memory, or was not exported under a quota. */
static struct device *lender_of(CUmemGenericAllocationHandle handle, struct loan_mark mark)
{
    CUmemAllocationProp properties;
    struct device *device;
    if (!mark.offset || driver.cuMemGetAllocationPropertiesFromHandle(&properties, handle) ||
        properties.location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        device_get(properties.location.id, &device))
        return NULL;
    return device;
}

/* Under the lock. */
static void borrow(struct physical model, int descriptor)
{
    struct physical *same = find(model.handle);
    if (same && same->handles) {
        same->handles++;
        return;
    }
    forget_handle(model.handle);
    struct physical *physical = model.device ? remember(model) : NULL;
    if (!physical)
        return;
    list_as_shared(physical);
    physical->borrowed = file_copy_up(descriptor);
    /* With no copy, the maker would stop paying too soon. */
    if (physical->borrowed < 0) {
        physical->is_charged = true;
        tenant_charge(model.device->budget, model.bytes);
    }
    take_over_if_unpaid(physical);
}

WRAP(cuMemImportFromShareableHandle,
     (CUmemGenericAllocationHandle * handle, void *shared, CUmemAllocationHandleType type),
     (handle, shared, type))
{
    int descriptor = type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR ? (int)(intptr_t)shared : -1;
    struct loan_mark mark = descriptor < 0 ? (struct loan_mark){0} : loan_mark_of(descriptor);
    physical_review(false);
    CUresult result = next(handle, shared, type);
    if (result)
        return result;
    struct device *device = lender_of(*handle, mark);
    bool is_ours = device && !loan_is_paid(descriptor, mark);
    if (is_ours && !account_make_room(device, mark.bytes)) {
        driver.cuMemRelease(*handle);
        return account_refuse(entry, CALL_ALLOCATE, device, mark.bytes);
    }
    lock();
    if (is_ours)
        tenant_release(device->budget, mark.bytes);
    borrow((struct physical){.handle = *handle,
                             .device = device,
                             .bytes = mark.bytes,
                             .handles = 1,
                             .borrowed = -1,
                             .mark = mark},
           descriptor);
    unlock();
    return CUDA_SUCCESS;
}

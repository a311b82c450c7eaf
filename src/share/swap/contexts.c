#include "share/swap/contexts.h"

#include <stdlib.h>

#include "share/swap/arena.h"
#include "share/swap/judge.h"

#define SPARE_MARKS_MAX 64

struct made_context {
    struct list link;
    CUcontext handle;
    CUdevice device;
};

static struct made_context *find_made(CUcontext handle, CUdevice device)
{
    list_for_each (made, &swap.contexts, struct made_context, link) {
        if (made->handle == handle && made->device == device)
            return made;
    }
    return NULL;
}

bool context_was_made(CUcontext context, CUdevice device)
{
    return find_made(context, device);
}

bool ending_covers(const struct ending_context *ending, CUcontext context, CUdevice device)
{
    if (!ending->handle)
        return device == ending->device && !find_made(context, device);
    return context == ending->handle && (ending->device < 0 || device == ending->device);
}

bool swap_context_made(CUcontext context, CUdevice device)
{
    struct made_context *made = malloc(sizeof *made);
    if (!made)
        return false;
    *made = (struct made_context){.handle = context, .device = device};
    pthread_mutex_lock(&swap.lock);
    list_append(&swap.contexts, &made->link);
    pthread_mutex_unlock(&swap.lock);
    return true;
}

void swap_ending_begin(void)
{
    pthread_mutex_lock(&swap.lock);
    swap.endings++;
    pthread_mutex_unlock(&swap.lock);
}

static void forget(const struct ending_context *ending)
{
    swap.era++;
    list_for_each (mark, &swap.spare_marks, struct mark, link) {
        mark->era = swap.era;
        if (!ending_covers(ending, mark->context, mark->device))
            continue;
        list_remove(&mark->link);
        swap.spare_count--;
        free(mark);
    }
    captures_end_with(ending);
    arenas_end_with(ending);
    struct made_context *made = find_made(ending->handle, ending->device);
    if (made)
        list_remove(&made->link);
    free(made);
}

void swap_ending_finish(CUcontext handle, CUdevice device, bool has_ended)
{
    pthread_mutex_lock(&swap.lock);
    if (has_ended)
        forget(&(struct ending_context){handle, device});
    swap.endings--;
    arenas_unlock();
}

uint64_t context_free_bytes(CUdevice device)
{
    CUdevice current;
    size_t bytes, total;
    if (real.cuCtxGetDevice(&current) || current != device)
        return FREE_UNKNOWN;
    CUstreamCaptureMode mode = captures_relax();
    CUresult result = real.cuMemGetInfo_v2(&bytes, &total);
    captures_restore(mode);
    return result ? FREE_UNKNOWN : bytes;
}

CUresult context_of_stream(CUstream stream, CUcontext *context, CUdevice *device)
{
    CUresult result = real.cuStreamGetCtx(stream, context);
    if (result || (result = real.cuCtxPushCurrent_v2(*context)))
        return result;
    result = real.cuCtxGetDevice(device);
    context_leave();
    return result;
}

/* NVIDIA's runtime can start it without a call that the hook sees. */
CUcontext context_primary(CUdevice device)
{
    unsigned flags;
    int is_active;
    CUcontext context;
    if (real.cuDevicePrimaryCtxGetState(device, &flags, &is_active) || !is_active ||
        real.cuDevicePrimaryCtxRetain(&context, device))
        return NULL;
    real.cuDevicePrimaryCtxRelease_v2(device);
    return context;
}

bool context_enter(CUdevice device)
{
    if (swap.endings)
        return false;
    CUcontext context = context_primary(device);
    list_for_each (made, &swap.contexts, struct made_context, link) {
        if (!context && made->device == device)
            context = made->handle;
    }
    return context && !real.cuCtxPushCurrent_v2(context);
}

void context_leave(void)
{
    real.cuCtxPopCurrent_v2(&(CUcontext){0});
}

struct mark *mark_take(CUcontext context, CUdevice device)
{
    list_for_each (mark, &swap.spare_marks, struct mark, link) {
        if (mark->context != context || mark->device != device)
            continue;
        list_remove(&mark->link);
        swap.spare_count--;
        return mark;
    }
    struct mark *mark = malloc(sizeof *mark);
    if (mark)
        *mark = (struct mark){.context = context, .device = device, .era = swap.era};
    return mark;
}

void mark_give(struct mark *mark)
{
    bool is_good = mark->event && mark->era == swap.era;
    if (is_good && (swap.spare_count < SPARE_MARKS_MAX || swap.endings)) {
        list_append(swap.spare_marks.next, &mark->link);
        swap.spare_count++;
        return;
    }
    if (is_good)
        real.cuEventDestroy_v2(mark->event);
    free(mark);
}

static CUresult provide_event(struct mark *mark)
{
    if (LIKELY(mark->event))
        return CUDA_SUCCESS;
    CUresult result = real.cuCtxPushCurrent_v2(mark->context);
    if (result)
        return result;
    if ((result = real.cuEventCreate(&mark->event, CU_EVENT_DISABLE_TIMING)))
        mark->event = NULL;
    context_leave();
    return result;
}

CUresult mark_stream(struct mark *mark, CUstream stream)
{
    CUresult result = provide_event(mark);
    return result ? result : real.cuEventRecord(mark->event, stream);
}

CUresult mark_context(struct mark *mark)
{
    /* The driver's call would spoil a capture. begin_capture counts first, and then reads this. */
    swap.recordings++;
    CUresult result = door.captures ? CUDA_ERROR_NOT_READY : provide_event(mark);
    if (!result)
        result = real.cuCtxRecordEvent(mark->context, mark->event);
    swap.recordings--;
    return result;
}

/* A context that has failed runs nothing more. */
static bool add_mark(struct list *marks, CUcontext context, CUdevice device)
{
    struct mark *mark = mark_take(context, device);
    CUresult result = mark ? mark_context(mark) : CUDA_ERROR_OUT_OF_MEMORY;
    if (!result)
        list_append(marks, &mark->link);
    else if (mark)
        mark_give(mark);
    return result != CUDA_ERROR_OUT_OF_MEMORY;
}

bool mark_everything(struct list *marks)
{
    int count = 0;
    bool is_whole = true;
    real.cuDeviceGetCount(&count);
    for (CUdevice device = 0; device < count; device++) {
        CUcontext primary = context_primary(device);
        is_whole &= !primary || add_mark(marks, primary, device);
    }
    list_for_each (made, &swap.contexts, struct made_context, link)
        is_whole &= add_mark(marks, made->handle, made->device);
    return is_whole;
}

bool mark_is_passed(const struct mark *mark)
{
    return real.cuEventQuery(mark->event) != CUDA_ERROR_NOT_READY;
}

CUresult mark_wait_for_context(struct mark *mark)
{
    CUresult result = mark_context(mark);
    if (result)
        return result;
    CUstreamCaptureMode mode = captures_relax();
    result = real.cuEventSynchronize(mark->event);
    captures_restore(mode);
    return result;
}

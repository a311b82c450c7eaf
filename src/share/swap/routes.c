/*
 * The layer's entry points, made from the API table. A call goes to the door, then to the loop that
 * asks for room, and then to a service or to the driver, and skips what it does not need.
 */
#include <cuda/residency.h>
#include <string.h>

#include "base/saturate.h"
#include "share/swap/arena.h"
#include "share/swap/ask.h"

static CUdevice device_named(CUdevice device)
{
    return device < 0 ? ASK_NO_DEVICE : device;
}

static CUdevice device_in(const CUmemAllocationProp *properties)
{
    return properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE ? properties->location.id
                                                                    : ASK_NO_DEVICE;
}

static CUdevice device_of_stream(CUstream stream)
{
    CUdevice device;
    return context_of_stream(stream, &(CUcontext){0}, &device) ? ASK_CURRENT_DEVICE : device;
}

/* The layer does not see the making of a pool where the tenant does not swap. */
static CUdevice device_of_pool(CUmemoryPool pool)
{
    pthread_mutex_lock(&swap.lock);
    const struct arena *arena = arena_of_pool(pool);
    CUdevice device =
        arena && arena->kind == ARENA_POOL ? arena->device->ordinal : ASK_CURRENT_DEVICE;
    pthread_mutex_unlock(&swap.lock);
    return device;
}

#define DEVICE_OF(place)                                                                           \
    _Generic(place, CUdevice : device_named, const CUmemAllocationProp * : device_in, CUstream : device_of_stream, CUmemoryPool : device_of_pool)(place)
#define CURRENT ASK_CURRENT_DEVICE

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are names and lists
#define HELD(symbol, parameters, call)                                                             \
    static CUresult held_##symbol parameters                                                       \
    {                                                                                              \
        CUresult outcome = door_enter();                                                           \
        if (UNLIKELY(outcome))                                                                     \
            return outcome;                                                                        \
        outcome = call;                                                                            \
        door_leave();                                                                              \
        return outcome;                                                                            \
    }

#define TOUCHING(symbol, parameters, arguments)                                                    \
    static __typeof__(symbol) *inner_##symbol;                                                     \
    HELD(symbol, parameters, inner_##symbol arguments)

#define TAKING(symbol, parameters, arguments, bytes, place, touches)                               \
    static __typeof__(symbol) *inner_##symbol;                                                     \
    static NEVER_INLINE __attribute__((cold)) CUresult again_##symbol parameters                   \
    {                                                                                              \
        struct ask ask = {.size = bytes, .device = place};                                         \
        CUresult outcome = CUDA_ERROR_OUT_OF_MEMORY;                                               \
        while (outcome == CUDA_ERROR_OUT_OF_MEMORY && ask_again(&ask))                             \
            outcome = inner_##symbol arguments;                                                    \
        ask_end(&ask, outcome);                                                                    \
        return outcome;                                                                            \
    }                                                                                              \
    static ALWAYS_INLINE CUresult asking_##symbol parameters                                       \
    {                                                                                              \
        CUresult outcome = inner_##symbol arguments;                                               \
        return LIKELY(outcome != CUDA_ERROR_OUT_OF_MEMORY) ? outcome : again_##symbol arguments;   \
    }                                                                                              \
    HELD(symbol, parameters, asking_##symbol arguments)

#define TOUCHING_ROW(symbol, ...) {#symbol, &inner_##symbol, held_##symbol, NULL},
#define TAKING_ROW(symbol, parameters, arguments, bytes, place, touches)                           \
    {#symbol, &inner_##symbol, held_##symbol, touches ? NULL : asking_##symbol},
// NOLINTEND(bugprone-macro-parentheses)

CUDA_TRANSFERRING(TOUCHING)
CUDA_TOUCHING(TOUCHING)
CUDA_TAKING(TAKING)

struct passage {
    const char *symbol;
    void *inner;
    void *held;
    /* For a tenant that does not swap. Its launches have none, so that they cost no more. */
    void *asking;
};

static const struct passage touching[] = {CUDA_TRANSFERRING(TOUCHING_ROW)
                                              CUDA_TOUCHING(TOUCHING_ROW){0}};
static const struct passage taking[] = {CUDA_TAKING(TAKING_ROW){0}};

static const struct passage *find_passage(const struct passage *passage, const char *symbol)
{
    while (passage->symbol && strcmp(passage->symbol, symbol) != 0)
        passage++;
    return passage->symbol ? passage : NULL;
}

static const struct service *find_service(const char *symbol)
{
    static const struct service *const lists[] = {
        import_services, export_services,  capture_services, plain_services,
        pool_services,   virtual_services, pointer_services, copy_services,
    };
    for (size_t i = 0; i < (swap.is_on ? ARRAY_SIZE(lists) : 1); i++)
        for (const struct service *service = lists[i]; service->symbol; service++)
            if (!strcmp(service->symbol, symbol))
                return service;
    return NULL;
}

struct swap_route swap_route(const char *symbol, void *next)
{
    struct swap_route route = {.function = next, .keeps_errno = true};
    if (swap.is_bypassed)
        return route;
    const struct service *service = find_service(symbol);
    if (service) {
        if (service->next)
            memcpy(service->next, &next, sizeof next);
        route = (struct swap_route){.function = service->function};
    }
    const struct passage *passage = find_passage(taking, symbol);
    if (!passage && swap.is_on)
        passage = find_passage(touching, symbol);
    void *outer = !passage ? NULL : swap.is_on ? passage->held : passage->asking;
    if (outer) {
        memcpy(passage->inner, &route.function, sizeof route.function);
        route.function = outer;
        route.is_held = swap.is_on;
    }
    return route;
}

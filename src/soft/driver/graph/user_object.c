/* User objects: the program's resources, kept alive by the graphs that use them. */
#include <stdlib.h>

#include "soft/driver/core/thread.h"
#include "soft/driver/graph/graph.h"

struct user {
    struct object object;
    uint64_t references;
    uint64_t own_references; /* those of them that the program holds */
    CUhostFn destructor;
    void *argument;
};

/* A reference that lasts until its place in a stream is reached. */
struct hold {
    struct work work;
    struct user *user;
};

static void *destruct(void *argument)
{
    struct user *user = argument;
    user->destructor(user->argument);
    free(user);
    return NULL;
}

static void *destruct_on_own_thread(void *user)
{
    this_thread.callback = driver.hardware.strict ? CALLBACK_MAY_NOT_CALL : CALLBACK_NONE;
    return destruct(user);
}

/* The destructor gets a thread of its own, since the last reference may go in any state. */
static void release(struct user *user, uint64_t count)
{
    pthread_t thread;
    user->references -= count;
    if (user->references)
        return;
    object_withdraw(&user->object);
    if (pthread_create(&thread, NULL, destruct_on_own_thread, user) == 0)
        pthread_detach(thread);
    else
        destruct(user);
}

static uint64_t held_by(const struct graph *graph, const struct user *user)
{
    return (uintptr_t)map_get(&graph->users, (uintptr_t)user);
}

static CUresult set_held(struct graph *graph, struct user *user, uint64_t count)
{
    if (count)
        REQUIRE_MEMORY(map_put(&graph->users, (uintptr_t)user, (void *)count) == 0);
    else
        map_remove(&graph->users, (uintptr_t)user);
    return CUDA_SUCCESS;
}

CUresult users_copy(const struct graph *from, struct graph *to)
{
    map_for_each (slot, &from->users) {
        struct user *user = (struct user *)slot->key;
        TRY(set_held(to, user, (uintptr_t)slot->value));
        user->references += (uintptr_t)slot->value;
    }
    return CUDA_SUCCESS;
}

void users_drop(struct graph *graph)
{
    map_for_each (slot, &graph->users)
        release((struct user *)slot->key, (uintptr_t)slot->value);
    map_clear(&graph->users);
}

static void destroy_hold(struct work *work)
{
    release(((struct hold *)work)->user, 1);
}

CUresult users_hold(const struct graph *graph, struct stream *stream)
{
    static const struct work_type type = {.destroy = destroy_hold};
    map_for_each (slot, &graph->users) {
        struct hold *hold = work_new(&type, sizeof *hold);
        REQUIRE_MEMORY(hold);
        hold->user = (struct user *)slot->key;
        hold->user->references++;
        CUresult result = scheduler_hold(stream, &hold->work);
        work_release(&hold->work);
        TRY(result);
    }
    return CUDA_SUCCESS;
}

CUresult cuUserObjectCreate(CUuserObject *object_out, void *ptr, CUhostFn destroy,
                            unsigned int initialRefcount, unsigned int flags)
{
    DRIVER_CALL();
    REQUIRE(object_out && destroy && (int)initialRefcount > 0 &&
            flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    struct user *user = object_new(sizeof *user, OBJECT_USER);
    REQUIRE_MEMORY(user);
    user->references = user->own_references = initialRefcount;
    user->destructor = destroy;
    user->argument = ptr;
    *object_out = (CUuserObject)user;
    return CUDA_SUCCESS;
}

static CUresult find(CUuserObject handle, unsigned count, struct user **user)
{
    *user = object_find(handle, OBJECT_USER);
    return *user && (int)count > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuUserObjectRetain(CUuserObject object, unsigned int count)
{
    DRIVER_CALL();
    struct user *user;
    TRY(find(object, count, &user));
    user->references += count;
    user->own_references += count;
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned int count)
{
    DRIVER_CALL();
    struct user *user;
    TRY(find(object, count, &user));
    REQUIRE(count <= user->own_references);
    user->own_references -= count;
    release(user, count);
    return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned int count,
                                 unsigned int flags)
{
    GRAPH_CALL(holder, graph);
    struct user *user;
    TRY(find(object, count, &user));
    REQUIRE(!flags || (flags == CU_GRAPH_USER_OBJECT_MOVE && count <= user->own_references));
    TRY(set_held(holder, user, held_by(holder, user) + count));
    if (flags)
        user->own_references -= count;
    else
        user->references += count;
    return CUDA_SUCCESS;
}

CUresult cuGraphReleaseUserObject(CUgraph graph, CUuserObject object, unsigned int count)
{
    GRAPH_CALL(holder, graph);
    struct user *user;
    TRY(find(object, count, &user));
    REQUIRE(count <= held_by(holder, user));
    TRY(set_held(holder, user, held_by(holder, user) - count));
    release(user, count);
    return CUDA_SUCCESS;
}

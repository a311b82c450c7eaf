#include "soft/driver/core/extension.h"

#include "cuda/extension.h"
#include "soft/driver/code/native.h"
#include "soft/driver/memory/allocation.h"
#include "soft/driver/memory/ipc_table.h"
#include "soft/engine/exec.h"

const struct observer *kernel_observer;
const struct queue_observer *queue_observer;

static struct map spaces;
static pthread_mutex_t spaces_lock = PTHREAD_MUTEX_INITIALIZER;

bool observer_add_space(struct exec_space *space)
{
    pthread_mutex_lock(&spaces_lock);
    bool added = map_put(&spaces, (uintptr_t)space, space) == 0;
    pthread_mutex_unlock(&spaces_lock);
    return added;
}

void observer_remove_space(struct exec_space *space)
{
    pthread_mutex_lock(&spaces_lock);
    map_remove(&spaces, (uintptr_t)space);
    pthread_mutex_unlock(&spaces_lock);
}

static void observe(const struct observer *kernels, const struct queue_observer *queues)
{
    kernel_observer = kernels;
    queue_observer = queues;
}

static bool find(uint64_t address, struct observed_memory *memory)
{
    if (allocation_describe(address, memory))
        return true;
    bool found = false;
    *memory = (struct observed_memory){.owner = OBSERVED_HEAP_BLOCK};
    pthread_mutex_lock(&spaces_lock);
    map_for_each (slot, &spaces)
        found = found ||
                exec_space_find_heap_block(slot->value, address, &memory->address, &memory->size);
    pthread_mutex_unlock(&spaces_lock);
    return found;
}

static void choose_chip(struct chip_choice choice)
{
    if (driver_is_ready())
        return;
    driver.hardware.chip = choice.chip;
    driver.hardware.is_chip_set = choice.is_set;
}

const struct driver_extension kerf_driver_extension = {
    .version = EXTENSION_VERSION,
    .check = &(const struct check_extension){.observe = observe, .find = find},
    .writes_like_host = true,
    .ipc = &(const struct ipc_extension){ipc_copy_file, ipc_point_at_file},
    .bind_native = native_bind,
    .choose_chip = choose_chip,
};

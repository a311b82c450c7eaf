/* The engine as the contender. Its source is PTX. */
#include <err.h>
#include <string.h>

#include "contender.h"
#include "soft/engine/exec.h"

static struct exec_module *module;
static struct exec_space *space;
static struct exec_pool *pool;
static float **arguments;

void contender_open(const char *source, unsigned threads, float *arrays[ARRAYS])
{
    struct exec_error error;
    if (exec_module_load(&(struct exec_source){source, strlen(source)}, 1, &module, &error))
        errx(1, "%s", error.message);
    space = exec_space_create();
    pool = exec_pool_create(threads);
    arguments = arrays;
    for (int i = 0; i < ARRAYS; i++)
        if (!space || !pool ||
            exec_space_map(space, (uintptr_t)arrays[i], COUNT * sizeof(float),
                           EXEC_READ | EXEC_WRITE))
            errx(1, "out of memory");
}

void contender_run(const struct workload *workload)
{
    struct exec_launch launch = {
        .kernel = exec_module_find_kernel(module, workload->name),
        .space = space,
        .grid = {workload->grid[0], workload->grid[1], 1},
        .block = {workload->block[0], workload->block[1], 1},
        .params = arguments,
    };
    struct exec_fault fault;
    if (!launch.kernel)
        errx(1, "the PTX has no kernel %s", workload->name);
    if (exec_run(pool, &launch, &fault))
        errx(1, "%s", fault.message);
}

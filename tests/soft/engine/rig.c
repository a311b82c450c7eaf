#include "soft/engine/rig.h"

#include <pthread.h>
#include <sys/mman.h>

#define POOL_THREADS 3
#define MAX_SOURCES 4
#define TEXT_MAX (64 * KIB)
#define MAPPING_BYTES (RIG_BYTES + 2 * EXEC_PAGE_SIZE)

struct rig rig;
static void *segments[EXEC_SEGMENT_COUNT];

const char *text(const char *format, ...)
{
    static char buffers[8][TEXT_MAX];
    static unsigned turn;
    char *buffer = buffers[turn++ % ARRAY_SIZE(buffers)];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(buffer, TEXT_MAX, format, arguments);
    va_end(arguments);
    assert_in_range(length, 0, TEXT_MAX - 1);
    return buffer;
}

void assert_contains(const char *haystack, const char *needle)
{
    if (!strstr(haystack, needle))
        fail_msg("'%s' is not in: %s", needle, haystack);
}

int rig_open(void **state)
{
    rig = (struct rig){.space = exec_space_create(), .pool = exec_pool_create(POOL_THREADS)};
    /* The pages around it are the host's, and valid, so only the engine's check protects them. */
    uint8_t *mapping =
        mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!rig.space || !rig.pool || mapping == MAP_FAILED)
        return -1;
    rig.bytes = mapping + EXEC_PAGE_SIZE;
    return exec_space_map(rig.space, (uintptr_t)rig.bytes, RIG_BYTES, EXEC_READ | EXEC_WRITE);
}

static void unload(void)
{
    for (int i = 0; i < EXEC_SEGMENT_COUNT; i++) {
        if (segments[i])
            exec_space_unmap(rig.space, (uintptr_t)segments[i],
                             exec_module_segment_size(rig.module, i));
        free(segments[i]);
        segments[i] = NULL;
    }
    exec_module_free(rig.module);
    rig.module = NULL;
}

int rig_close(void **state)
{
    unload();
    exec_pool_destroy(rig.pool);
    exec_space_destroy(rig.space);
    return munmap(rig.bytes - EXEC_PAGE_SIZE, MAPPING_BYTES);
}

static int place(void)
{
    uint64_t addresses[EXEC_SEGMENT_COUNT] = {0};
    for (int i = 0; i < EXEC_SEGMENT_COUNT; i++) {
        uint64_t size = exec_module_segment_size(rig.module, i);
        if (!size)
            continue;
        segments[i] = aligned_alloc(EXEC_PAGE_SIZE, align_up(size, EXEC_PAGE_SIZE));
        assert_non_null(segments[i]);
        addresses[i] = (uintptr_t)memset(segments[i], 0xee, size);
        assert_int_equal(exec_space_map(rig.space, addresses[i], size, EXEC_READ | EXEC_WRITE), 0);
    }
    return exec_module_place(rig.module, addresses, &rig.error);
}

int rig_load_sources(const char *const *texts, size_t count)
{
    struct exec_source sources[MAX_SOURCES];
    for (size_t i = 0; i < count; i++)
        sources[i] = (struct exec_source){texts[i], strlen(texts[i])};
    unload();
    int status = exec_module_load(sources, count, &rig.module, &rig.error);
    return status ? status : place();
}

int rig_load(struct job job)
{
    /* With no `before`, the body starts on line 5. */
    const char *source = text(
        RIG_HEADER "%s .entry k(.param .u64 data) { .reg .pred %%p<8>; .reg .b16 %%h<8>; "
                   ".reg .b32 %%t, %%r<32>; .reg .b64 %%data, %%mine, %%d<16>; "
                   "ld.param.u64 %%data, [data]; mad.lo.u32 %%t, %%ctaid.x, %%ntid.x, %%tid.x; "
                   "mad.wide.u32 %%mine, %%t, 4, %%data;\n%s\n}",
        job.before ? job.before : "", job.body);
    int status = rig_load_sources(&source, 1);
    return status ? status
                  : exec_kernel_prepare(exec_module_find_kernel(rig.module, "k"), NULL, &rig.error);
}

static void collect(void *user, enum exec_output output, const char *printed, size_t length)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    size_t used = strlen(rig.output);
    snprintf(rig.output + used, sizeof rig.output - used, "%s%.*s",
             output == EXEC_STDERR ? "! " : "", (int)length, printed);
    pthread_mutex_unlock(&lock);
}

enum exec_status rig_launch(struct job job, struct exec_fault *fault)
{
    struct exec_launch launch = {
        .kernel = exec_module_find_kernel(rig.module, "k"),
        .space = rig.space,
        .grid = {max_u64(job.blocks, 1), 1, 1},
        .block = {max_u64(job.threads, 1), 1, 1},
        .dynamic_shared_bytes = job.shared_bytes,
        .params = &rig.bytes,
        .stack_bytes = job.stack_bytes,
        .cooperative = job.cooperative,
        .abort = job.abort,
        .print = collect,
        .observer = job.observer,
    };
    return exec_run(rig.pool, &launch, fault);
}

enum exec_status rig_try(struct job job)
{
    if (rig_load(job))
        fail_msg("%s\n%s", rig.error.message, job.body);
    return rig_launch(job, &rig.fault);
}

void rig_run(struct job job)
{
    if (rig_try(job))
        fail_msg("%s\n%s", rig.fault.message, job.body);
}

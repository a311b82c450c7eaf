/*
 * The engine of the software device: it runs PTX on the CPU. The driver owns memory, streams and
 * contexts, and tells the engine which addresses kernels may touch. The PTX may be hostile.
 *
 * Any thread may call anything, except that an object must be idle when it is destroyed. Functions
 * that return int give 0 or a negative errno. Nothing here survives fork().
 */
#ifndef KERF_SOFT_ENGINE_EXEC_H
#define KERF_SOFT_ENGINE_EXEC_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXEC_WARP_SIZE 32
#define EXEC_MAX_BLOCK_THREADS 1024
#define EXEC_MAX_SHARED_BYTES (256 * 1024)
/* A GPU gives out shared memory in such units, and compilers widen loads into what is spare. */
#define EXEC_SHARED_UNIT 128
#define EXEC_MAX_LOCAL_BYTES (512 * 1024)
/* %clock and %clock64 count nanoseconds. */
#define EXEC_CLOCK_KHZ 1000000
#define EXEC_MESSAGE_MAX 1024

/* The address space: what kernels may touch. A device address is the host address of the memory. */

#define EXEC_PAGE_SIZE 4096

enum exec_permission {
    EXEC_READ = 1,
    EXEC_WRITE = 2,
};

struct exec_space;

struct exec_space *exec_space_create(void);
void exec_space_destroy(struct exec_space *space);
/*
 * Sets the permissions of every page that the range touches: like a GPU, the engine protects whole
 * pages. There is no count, so the caller keeps a page that two ranges share until both are gone.
 */
int exec_space_map(struct exec_space *space, uint64_t address, uint64_t size, unsigned permissions);
/*
 * When this returns no kernel touches those pages any more, even one that is still running. It
 * waits briefly for running kernels, so hold no lock that their print or observer callbacks take.
 */
void exec_space_unmap(struct exec_space *space, uint64_t address, uint64_t size);
/* Zeroed memory outside the device's own, which kernels may read and write. 0 where there is none.
 */
uint64_t exec_space_allocate(struct exec_space *space, uint64_t size);
/* The host keeps the addresses until the space ends: a copy may still be on its way to them. */
void exec_space_free(struct exec_space *space, uint64_t address, uint64_t size);
/* Whether a kernel could touch all of these bytes, which are more than none. */
bool exec_space_allows(const struct exec_space *space, uint64_t address, uint64_t size,
                       enum exec_permission permission);
/* The size of the heap behind malloc() in kernels: 8 MiB unless set. -EBUSY once it is in use. */
int exec_space_set_heap_size(struct exec_space *space, uint64_t size);
/* Finds the live block from malloc() in a kernel that holds `address`, with its exact size. */
bool exec_space_find_heap_block(struct exec_space *space, uint64_t address, uint64_t *start,
                                uint64_t *size);

/* Modules. */

struct exec_module;
struct exec_kernel;

struct exec_error {
    char message[EXEC_MESSAGE_MAX]; /* the cause, the line of PTX and the remedy */
};

struct exec_source {
    const char *text;
    size_t length;
};

/*
 * Copies and scans the PTX, without reading function bodies. Several sources are linked into one
 * module. -EINVAL for bad PTX, -ENOTSUP for PTX that we cannot run, -ENOMEM; each fills `error`.
 */
int exec_module_load(const struct exec_source *sources, size_t count, struct exec_module **module,
                     struct exec_error *error);
void exec_module_free(struct exec_module *module);
/* The highest .target of its sources: 80 for sm_80. */
unsigned exec_module_target(const struct exec_module *module);

/* A module's variables lie in two pieces of memory that the driver allocates and maps. */
enum exec_segment {
    EXEC_SEGMENT_DEVICE, /* .global and .const */
    EXEC_SEGMENT_MANAGED,
    EXEC_SEGMENT_COUNT,
};

/* Bytes to allocate, at any alignment. May be 0. */
uint64_t exec_module_segment_size(const struct exec_module *module, enum exec_segment segment);
/*
 * Gives the variables their addresses and initial values (zero where none is given). Call it once,
 * before any kernel is prepared. A module therefore serves one context.
 */
int exec_module_place(struct exec_module *module, const uint64_t addresses[EXEC_SEGMENT_COUNT],
                      struct exec_error *error);

struct exec_variable {
    const char *name;
    uint64_t address; /* once the module is placed */
    uint64_t size;
    bool constant, managed;
};

size_t exec_module_variable_count(const struct exec_module *module);
const struct exec_variable *exec_module_variable(const struct exec_module *module, size_t index);
/* NULL where there is none. */
const struct exec_variable *exec_module_find_variable(const struct exec_module *module,
                                                      const char *name);

size_t exec_module_kernel_count(const struct exec_module *module);
struct exec_kernel *exec_module_kernel(const struct exec_module *module, size_t index);
/* NULL where there is none. */
struct exec_kernel *exec_module_find_kernel(const struct exec_module *module, const char *name);
/* By the address that its name has in device code. NULL where there is none. */
struct exec_kernel *exec_module_kernel_at(const struct exec_module *module, uint64_t address);

/* Kernels. They belong to their module. */

struct exec_param {
    uint32_t offset, size;
};

/* What the scan knows. */
struct exec_signature {
    const char *name;
    const struct exec_param *params;
    uint32_t param_count, param_bytes;
    uint32_t max_threads;         /* the launch bound, or EXEC_MAX_BLOCK_THREADS */
    uint32_t required_threads[3]; /* zeros without .reqntid */
};

const struct exec_signature *exec_kernel_signature(const struct exec_kernel *kernel);

/* What a kernel may ask of the driver. */
enum exec_service {
    EXEC_SERVICE_PRINTF = 1,
    EXEC_SERVICE_HEAP = 2,
    EXEC_SERVICE_LAUNCH = 4,
};

/* What only the body tells. */
struct exec_resources {
    uint32_t shared_bytes; /* static */
    uint32_t local_bytes;  /* of the kernel's own frame, for each thread */
    uint32_t stack_bytes;  /* that frame, and the largest of a function that it names */
    uint32_t const_bytes;  /* of the module */
    uint32_t registers;    /* an estimate that never keeps a permitted block size from running */
    unsigned services;     /* those that it can reach */
    bool calls_supplied;   /* whether it can reach a function of supplied.h */
};

/*
 * Translates the kernel and what it calls, the first time; later calls cost a load. `resources` may
 * be NULL. Fails as exec_module_load() does, naming the instruction and its line.
 */
int exec_kernel_prepare(struct exec_kernel *kernel, struct exec_resources *resources,
                        struct exec_error *error);

/* Launches. */

/* Where an instruction comes from. The strings belong to the module. */
struct exec_site {
    const char *function;
    const char *file; /* from .loc; NULL without line information */
    uint32_t line;
    uint32_t ptx_line;
};

enum exec_status {
    EXEC_OK,
    EXEC_ILLEGAL_ADDRESS,
    EXEC_MISALIGNED_ADDRESS,
    EXEC_INVALID_ADDRESS_SPACE, /* such as an atomic operation on local memory */
    EXEC_INVALID_PC,            /* an indirect call or branch to nowhere */
    EXEC_ILLEGAL_INSTRUCTION,
    EXEC_STACK_OVERFLOW,
    EXEC_DEADLOCK,
    EXEC_TRAP,
    EXEC_ASSERT,
    EXEC_ABORTED,
    EXEC_OUT_OF_MEMORY,  /* the host's */
    EXEC_INVALID_LAUNCH, /* bad sizes, or a kernel that cannot be prepared; nothing ran */
};

/* The first fault of a launch. */
struct exec_fault {
    enum exec_status status;
    const char *kernel;
    uint32_t block[3], thread[3];
    uint64_t address;
    struct exec_site site;
    char message[EXEC_MESSAGE_MAX]; /* all of the above, as a sentence for people */
};

enum exec_output {
    EXEC_STDOUT, /* printf */
    EXEC_STDERR, /* assert */
};

struct observer;

struct exec_launch {
    struct exec_kernel *kernel;
    struct exec_space *space;
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared_bytes;
    const void *params;       /* packed: the signature's param_bytes */
    uint32_t stack_bytes;     /* CU_LIMIT_STACK_SIZE, which bounds recursion; 0 means 1024 */
    uint32_t multiprocessors; /* for %nsmid; 0 means 1 */
    bool cooperative;
    const atomic_bool *abort; /* may be NULL; once true, the launch ends within milliseconds */
    /* Gets the text of one printf or assertion, on several threads at once. NULL drops it. */
    void (*print)(void *user, enum exec_output output, const char *text, size_t length);
    void *user; /* also for the functions of supplied.h */
    /* Memory that is the driver's business, and whose use an observer is not shown. */
    uint64_t hidden_address, hidden_size;
    /* See api/observer.h. Unless NULL, a second, slower translation of the kernel runs. */
    const struct observer *observer;
    void *ticket; /* for the observer's launch_begin */
    /* Shared memory after the block's own that a kernel may touch, unless it is observed. */
    uint32_t spare_shared_bytes;
};

/* Threads that help with launches. They start on first need, with all signals blocked. */
struct exec_pool;

/* `threads` work on a launch, its caller included. 0 means one for each core that we may use. */
struct exec_pool *exec_pool_create(unsigned threads);
void exec_pool_destroy(struct exec_pool *pool);
unsigned exec_pool_threads(const struct exec_pool *pool);

/*
 * Runs a launch to its end. The calling thread works too, so launches from several threads all make
 * progress, however busy the pool is. `fault` is filled unless the result is EXEC_OK.
 */
enum exec_status exec_run(struct exec_pool *pool, const struct exec_launch *launch,
                          struct exec_fault *fault);

#endif

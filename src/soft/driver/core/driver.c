/* Starting, forking and ending. */
#include "soft/driver/core/driver.h"

#include <errno.h>
#include <stdlib.h>

#include "base/diag.h"
#include "cuda/visible.h"
#include "soft/driver/code/output.h"
#include "soft/driver/core/thread.h"
#include "soft/driver/memory/arena.h"
#include "soft/driver/memory/moves.h"
#include "soft/engine/exec.h"

struct driver driver = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .contexts = LIST_EMPTY_INIT(driver.contexts),
};

static pthread_once_t start_once = PTHREAD_ONCE_INIT;
static CUresult start_result;
static atomic_bool ready;

bool driver_is_ready(void)
{
    return atomic_load_explicit(&ready, memory_order_acquire);
}

bool api_is_initialized(void)
{
    return driver_is_ready();
}

void api_call_listener(CUlogsCallback listener, void *data, char *message, size_t length)
{
    enum callback_rule outer = this_thread.callback;
    this_thread.callback = CALLBACK_MAY_NOT_CALL;
    listener(data, CU_LOG_LEVEL_ERROR, message, length);
    this_thread.callback = outer;
}

CUresult driver_enter(void)
{
    REQUIRE_READY();
    REQUIRE_OR(this_thread.callback != CALLBACK_MAY_NOT_CALL, CUDA_ERROR_NOT_PERMITTED);
    driver_lock();
    return CUDA_SUCCESS;
}

/* As with CUDA, the child of a process that has called cuInit cannot use the device. */
static void enter_child(void)
{
    if (!atomic_exchange(&ready, false))
        return;
    start_result = CUDA_ERROR_NOT_INITIALIZED;
    board_disown(driver.board);
    arena_disown();
}

static CUresult find_devices(void)
{
    REQUIRE(hardware_read(&driver.hardware));
    int count = visible_devices(getenv(VISIBLE_VARIABLE), driver.hardware.device_count,
                                hardware_uuid, driver.device_index);
    REQUIRE_OR(count >= 0, CUDA_ERROR_INVALID_DEVICE);
    driver.device_count = count;
    return count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

static CUresult build(void)
{
    TRY(find_devices());
    TRY(arena_create(driver.hardware.memory * driver.device_count));
    driver.cores = exec_pool_create(0);
    REQUIRE_MEMORY(driver.cores);
    driver.board = board_open(driver.hardware.memory, true);
    REQUIRE_OR(driver.board,
               errno == ENOMEM ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_OPERATING_SYSTEM);
    REQUIRE_MEMORY(pthread_atfork(NULL, NULL, enter_child) == 0);
    return CUDA_SUCCESS;
}

static void start(void)
{
    start_result = build();
    atomic_store(&ready, start_result == CUDA_SUCCESS);
}

CUresult cuInit(unsigned int Flags)
{
    REQUIRE(Flags == 0);
    pthread_once(&start_once, start);
    if (start_result == CUDA_ERROR_NOT_INITIALIZED)
        DIAG_ONCE("a process that was forked after cuInit cannot use CUDA; fork before the first "
                  "CUDA call, or start the child with exec (Python: the 'spawn' start method)");
    return start_result;
}

/* Nothing is torn down: other threads, and other libraries' destructors, may still make calls. */
__attribute__((destructor)) static void finish(void)
{
    if (!driver_is_ready())
        return;
    output_flush();
    /* A callback of the log that exits may have the lock, and is refused it. */
    if (driver.hardware.strict && driver_enter() == CUDA_SUCCESS) {
        moves_report();
        driver_unlock();
    }
    board_leave(driver.board);
}

/* No profiler can be attached, and without one these do nothing on NVIDIA's driver either. */
EXPORT CUresult cuProfilerStart(void);
EXPORT CUresult cuProfilerStop(void);

CUresult cuProfilerStart(void)
{
    return driver_is_ready() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuProfilerStop(void)
{
    return cuProfilerStart();
}

/* Convolutions with oneDNN 2, which is opened when first needed, and keeps the code that it makes.
 */
#include <dlfcn.h>
#include <oneapi/dnnl/dnnl.h>
#include <pthread.h>

#include "base/diag.h"
#include "base/saturate.h"
#include "cuda/open.h"
#include "libs/dnn/compute/sliding.h"

/* Those of whichever OpenMP runtime oneDNN is bound to. The setting is the calling thread's. */
int omp_get_max_threads(void);
void omp_set_num_threads(int count);

// clang-format off
#define CALLS(X)                                                                                   \
    X(dnnl_dilated_convolution_backward_data_desc_init)                                            \
    X(dnnl_dilated_convolution_backward_weights_desc_init)                                         \
    X(dnnl_dilated_convolution_forward_desc_init)                                                  \
    X(dnnl_engine_create)                                                                          \
    X(dnnl_get_effective_cpu_isa)                                                                  \
    X(dnnl_memory_create)                                                                          \
    X(dnnl_memory_desc_equal)                                                                      \
    X(dnnl_memory_desc_init_by_strides)                                                            \
    X(dnnl_memory_desc_init_by_tag)                                                                \
    X(dnnl_memory_destroy)                                                                         \
    X(dnnl_primitive_attr_create)                                                                  \
    X(dnnl_primitive_attr_set_scratchpad_mode)                                                     \
    X(dnnl_primitive_create)                                                                       \
    X(dnnl_primitive_desc_create)                                                                  \
    X(dnnl_primitive_desc_destroy)                                                                 \
    X(dnnl_primitive_desc_query_md)                                                                \
    X(dnnl_primitive_destroy)                                                                      \
    X(dnnl_primitive_execute)                                                                      \
    X(dnnl_reorder_primitive_desc_create)                                                          \
    X(dnnl_stream_create)                                                                          \
    X(dnnl_stream_destroy)                                                                         \
    X(dnnl_stream_wait)                                                                            \
    X(omp_get_max_threads)                                                                         \
    X(omp_set_num_threads)
// clang-format on

static struct {
    CALLS(CUDA_MEMBER)
} api;
static dnnl_engine_t engine;
/* Each run brings its own scratch memory, since streams may run one primitive at the same time. */
static dnnl_primitive_attr_t attributes;

/* libtorch holds another version, with some of the same names. See openblas.c for the flag. */
static void load(void)
{
    static const char *const names[] = {CALLS(CUDA_NAME) NULL};
    bool is_sanitized = dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path");
    if (!dlopen("libdnnl.so.2", RTLD_NOW | (is_sanitized ? 0 : RTLD_DEEPBIND)) ||
        !cuda_open("libdnnl.so.2", names, &api, NULL))
        diag("convolutions on the software device need oneDNN: %s; install libdnnl2", dlerror());
    else if (api.dnnl_primitive_attr_create(&attributes) ||
             api.dnnl_primitive_attr_set_scratchpad_mode(attributes, dnnl_scratchpad_mode_user) ||
             api.dnnl_engine_create(&engine, dnnl_cpu, 0))
        diag("oneDNN did not start");
}

static bool is_loaded(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return engine;
}

bool onednn_has_bfloat16(void)
{
    return is_loaded() && (api.dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core_bf16) ==
                              dnnl_cpu_isa_avx512_core_bf16;
}

/* What one convolution has made. After a failure, nothing more is done. */
struct session {
    dnnl_status_t status;
    dnnl_stream_t stream;
    dnnl_primitive_desc_t forward, backward;
    dnnl_memory_t memories[10];
    int memory_count;
};

#define TRY(session, call) ((session)->status = (session)->status ? (session)->status : api.call)

static dnnl_memory_t make_memory(struct session *session, const dnnl_memory_desc_t *layout,
                                 void *at)
{
    dnnl_memory_t *memory = &session->memories[session->memory_count++];
    TRY(session, dnnl_memory_create(memory, layout, engine, at));
    return *memory;
}

/* `arguments` has room for one more. */
static void execute(struct session *session, dnnl_primitive_desc_t plan, dnnl_exec_arg_t *arguments,
                    int count)
{
    if (session->status)
        return;
    const dnnl_memory_desc_t *scratch =
        api.dnnl_primitive_desc_query_md(plan, dnnl_query_scratchpad_md, 0);
    arguments[count] =
        (dnnl_exec_arg_t){DNNL_ARG_SCRATCHPAD, make_memory(session, scratch, DNNL_MEMORY_ALLOCATE)};
    dnnl_primitive_t primitive = NULL;
    TRY(session, dnnl_primitive_create(&primitive, plan));
    TRY(session, dnnl_primitive_execute(primitive, session->stream, count + 1, arguments));
    TRY(session, dnnl_stream_wait(session->stream));
    api.dnnl_primitive_destroy(primitive);
}

struct operand {
    dnnl_memory_desc_t layout;
    dnnl_memory_t memory;
};

static void reorder(struct session *session, const struct operand *from, const struct operand *to)
{
    if (from->memory == to->memory)
        return;
    dnnl_primitive_desc_t plan = NULL;
    TRY(session, dnnl_reorder_primitive_desc_create(&plan, &from->layout, engine, &to->layout,
                                                    engine, attributes));
    execute(session, plan,
            (dnnl_exec_arg_t[3]){{DNNL_ARG_FROM, from->memory}, {DNNL_ARG_TO, to->memory}}, 2);
    api.dnnl_primitive_desc_destroy(plan);
}

/* Gives the tensor's own layout, and one that leaves the choice to oneDNN. Groups are a dimension.
 */
static void describe(struct session *session, const struct tensor *given, int64_t groups,
                     struct operand *own, dnnl_memory_desc_t *any)
{
    /* The stride of a size of 1 can be anything, but oneDNN tells layouts by it. */
    struct tensor tensor = *given, usual = *given;
    for (int last = 1; last >= 0; last--) {
        tensor_pack(&usual, last);
        bool is_same = true;
        for (int i = 0; i < usual.rank; i++)
            is_same &= usual.dims[i] == 1 || usual.strides[i] == given->strides[i];
        tensor = is_same ? usual : tensor;
    }
    int first = groups > 1, rank = tensor.rank + first;
    dnnl_dims_t dims = {groups}, strides = {tensor.dims[0] / groups * tensor.strides[0]};
    for (int i = 0; i < tensor.rank; i++) {
        dims[first + i] = tensor.dims[i] / (i ? 1 : groups);
        strides[first + i] = tensor.strides[i];
    }
    dnnl_data_type_t type = tensor.type == DNN_DATA_FLOAT ? dnnl_f32 : dnnl_bf16;
    TRY(session, dnnl_memory_desc_init_by_strides(&own->layout, rank, dims, type, strides));
    TRY(session, dnnl_memory_desc_init_by_tag(any, rank, dims, type, dnnl_format_tag_any));
    own->memory = make_memory(session, &own->layout, (void *)tensor.address);
}

static dnnl_primitive_desc_t make_plan(struct session *session, const struct window *window,
                                       const dnnl_memory_desc_t *any, int output)
{
    dnnl_dims_t stride = {0}, gaps = {0}, before = {0}, after = {0};
    for (int i = 0; i < window->rank; i++) {
        stride[i] = window->stride[i];
        gaps[i] = window->dilation[i] - 1;
        before[i] = window->before[i];
        after[i] = window->after[i];
    }
    const dnnl_memory_desc_t *x = &any[CONV_X], *w = &any[CONV_W], *y = &any[CONV_Y];
    dnnl_convolution_desc_t wanted;
    TRY(session, dnnl_dilated_convolution_forward_desc_init(&wanted, dnnl_forward_training,
                                                            dnnl_convolution_direct, x, w, NULL, y,
                                                            stride, gaps, before, after));
    TRY(session, dnnl_primitive_desc_create(&session->forward, &wanted, attributes, engine, NULL));
    if (output == CONV_Y)
        return session->forward;
    if (output == CONV_X)
        TRY(session, dnnl_dilated_convolution_backward_data_desc_init(
                         &wanted, dnnl_convolution_direct, x, w, y, stride, gaps, before, after));
    else
        TRY(session,
            dnnl_dilated_convolution_backward_weights_desc_init(
                &wanted, dnnl_convolution_direct, x, w, NULL, y, stride, gaps, before, after));
    TRY(session, dnnl_primitive_desc_create(&session->backward, &wanted, attributes, engine,
                                            session->forward));
    return session->backward;
}

static void convolve(struct session *session, const struct window *window,
                     const struct tensor *tensors, int output)
{
    /* What oneDNN calls Y, X and W, for each output. */
    static const int roles[3][3] = {
        [CONV_Y] = {DNNL_ARG_DST, DNNL_ARG_SRC, DNNL_ARG_WEIGHTS},
        [CONV_X] = {DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS},
        [CONV_W] = {DNNL_ARG_DIFF_DST, DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS},
    };
    struct operand own[3], used[3];
    dnnl_memory_desc_t any[3];
    int64_t groups = tensors[CONV_X].dims[1] / tensors[CONV_W].dims[1];
    for (int i = CONV_Y; i <= CONV_W; i++)
        describe(session, &tensors[i], i == CONV_W ? groups : 1, &own[i], &any[i]);
    dnnl_primitive_desc_t plan = make_plan(session, window, any, output);
    if (session->status)
        return;
    dnnl_exec_arg_t arguments[4];
    for (int i = CONV_Y; i <= CONV_W; i++) {
        used[i].layout =
            *api.dnnl_primitive_desc_query_md(plan, dnnl_query_exec_arg_md, roles[output][i]);
        bool is_same = api.dnnl_memory_desc_equal(&used[i].layout, &own[i].layout);
        used[i].memory =
            is_same ? own[i].memory : make_memory(session, &used[i].layout, DNNL_MEMORY_ALLOCATE);
        if (i != output)
            reorder(session, &own[i], &used[i]);
        arguments[i] = (dnnl_exec_arg_t){roles[output][i], used[i].memory};
    }
    execute(session, plan, arguments, 3);
    reorder(session, &used[output], &own[output]);
}

CUresult onednn_convolve(const struct window *window, const struct tensor *tensors, int output)
{
    if (!is_loaded())
        return CUDA_ERROR_LAUNCH_FAILED;
    struct session session = {0};
    TRY(&session, dnnl_stream_create(&session.stream, engine, dnnl_stream_default_flags));
    /* Threads spin while they wait for each other, which costs more than a small task itself. */
    int threads = api.omp_get_max_threads();
    uint64_t terms = tensor_count(&tensors[CONV_W]) / tensors[CONV_W].dims[0];
    uint64_t shares = size_multiply(tensor_count(&tensors[CONV_Y]), terms + 64) >> 24;
    api.omp_set_num_threads((int)min_u64(threads, 1 + shares));
    convolve(&session, window, tensors, output);
    api.omp_set_num_threads(threads);
    for (int i = 0; i < session.memory_count; i++)
        api.dnnl_memory_destroy(session.memories[i]);
    api.dnnl_primitive_desc_destroy(session.backward);
    api.dnnl_primitive_desc_destroy(session.forward);
    api.dnnl_stream_destroy(session.stream);
    if (!session.status)
        return CUDA_SUCCESS;
    diag("oneDNN failed to compute a convolution, with status %d", session.status);
    return session.status == dnnl_out_of_memory ? CUDA_ERROR_OUT_OF_MEMORY
                                                : CUDA_ERROR_LAUNCH_FAILED;
}

/* Each way to describe a transform comes in up to four calls, which differ in what they do next. */
#include <libs/fft/calls.h>

#include "libs/fft/plans.h"

enum action {
    ESTIMATE,
    MEASURE, /* for a plan */
    MAKE,
    CREATE, /* a plan, and make it */
};

struct aim {
    enum action action;
    int handle;
    int *created;
    size_t *size;
};

static int create(int *handle, const struct fft_shape *shape)
{
    int status = cufftCreate(handle);
    if (status)
        return status;
    status = fft_plan_make(*handle, shape);
    if (status) {
        cufftDestroy(*handle);
        *handle = FFT_NO_PLAN;
    }
    return status;
}

static int plan(struct aim aim, const struct fft_request *request)
{
    struct fft_plan existing;
    if ((aim.action == MEASURE || aim.action == MAKE) && !fft_plan_get(aim.handle, &existing))
        return FFT_INVALID_PLAN;
    if (aim.action <= MEASURE && !aim.size)
        return FFT_INVALID_VALUE;
    struct fft_shape shape;
    int status = fft_shape_make(&shape, request);
    if (!status && aim.action == MAKE)
        status = fft_plan_make(aim.handle, &shape);
    if (!status && aim.action == CREATE)
        status = create(aim.created, &shape);
    if (!status && aim.size)
        *aim.size = shape.work_size;
    return status;
}

static int plan_typed(struct aim aim, int rank, const long long *lengths, struct fft_layout input,
                      struct fft_layout output, int type, long long batch)
{
    struct fft_request request = {rank, lengths, input, output, batch, -1};
    if (fft_types_of(type, &request.input.type, &request.output.type))
        request.execution_type =
            type == FFT_R2C || type == FFT_D2Z ? request.output.type : request.input.type;
    return plan(aim, &request);
}

static int plan_dense(struct aim aim, int rank, const long long *lengths, int type, int batch)
{
    return plan_typed(aim, rank, lengths, (struct fft_layout){0}, (struct fft_layout){0}, type,
                      batch);
}

static long long *widen(long long wide[FFT_RANK_MAX], const int *sizes, int rank)
{
    for (int i = 0; sizes && rank <= FFT_RANK_MAX && i < rank; i++)
        wide[i] = sizes[i];
    return sizes ? wide : NULL;
}

#define LIST(...) __VA_ARGS__
#define LAYOUT(...) ((struct fft_layout){__VA_ARGS__})
#define WIDE(sizes) widen((long long[FFT_RANK_MAX]){0}, sizes, rank)
#define MANY(integer)                                                                              \
    int rank, integer *n, integer *inembed, integer istride, integer idist, integer *onembed,      \
        integer ostride, integer odist, int type, integer batch

#define ON_PLAN(form, parameters, function, ...)                                                   \
    int cufftMakePlan##form(int handle, LIST parameters, size_t *size)                             \
    {                                                                                              \
        return function((struct aim){MAKE, handle, .size = size}, __VA_ARGS__);                    \
    }                                                                                              \
    int cufftGetSize##form(int handle, LIST parameters, size_t *size)                              \
    {                                                                                              \
        return function((struct aim){MEASURE, handle, .size = size}, __VA_ARGS__);                 \
    }

#define ALL_FOUR(form, parameters, function, ...)                                                  \
    ON_PLAN(form, parameters, function, __VA_ARGS__)                                               \
    int cufftPlan##form(int *handle, LIST parameters)                                              \
    {                                                                                              \
        return function((struct aim){CREATE, .created = handle}, __VA_ARGS__);                     \
    }                                                                                              \
    int cufftEstimate##form(LIST parameters, size_t *size)                                         \
    {                                                                                              \
        return function((struct aim){ESTIMATE, .size = size}, __VA_ARGS__);                        \
    }

ALL_FOUR(1d, (int x, int type, int batch), plan_dense, 1, (long long[]){x}, type, batch)
ALL_FOUR(2d, (int x, int y, int type), plan_dense, 2, (long long[]){x, y}, type, 1)
ALL_FOUR(3d, (int x, int y, int z, int type), plan_dense, 3, (long long[]){x, y, z}, type, 1)
ALL_FOUR(Many, (MANY(int)), plan_typed, rank, WIDE(n), LAYOUT(WIDE(inembed), istride, idist, 0),
         LAYOUT(WIDE(onembed), ostride, odist, 0), type, batch)
ON_PLAN(Many64, (MANY(long long)), plan_typed, rank, n, LAYOUT(inembed, istride, idist, 0),
        LAYOUT(onembed, ostride, odist, 0), type, batch)

#define EXTENDED(name, action)                                                                     \
    int name(int handle, int rank, long long *n, long long *inembed, long long istride,            \
             long long idist, int itype, long long *onembed, long long ostride, long long odist,   \
             int otype, long long batch, size_t *size, int execution_type)                         \
    {                                                                                              \
        return plan((struct aim){action, handle, .size = size},                                    \
                    &(struct fft_request){rank, n, LAYOUT(inembed, istride, idist, itype),         \
                                          LAYOUT(onembed, ostride, odist, otype), batch,           \
                                          execution_type});                                        \
    }

EXTENDED(cufftXtMakePlanMany, MAKE)
EXTENDED(cufftXtGetSizeMany, MEASURE)

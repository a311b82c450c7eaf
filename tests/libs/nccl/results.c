/* What each collective leaves in its buffers, against sums and copies made here. */
#include <math.h>

#include "libs/nccl/ranks.h"
#include "libs/numbers/numbers.h"

#define COUNT_MAX 1100
#define ROOM (RANKS * COUNT_MAX * 8 + 8)
#define UNTOUCHED 0x5a

static const struct type {
    int format; /* or -1 for an integer */
    unsigned unit;
    bool is_signed;
} types[ncclNumTypes] = {
    {-1, 1, true},
    {-1, 1, false},
    {-1, 4, true},
    {-1, 4, false},
    {-1, 8, true},
    {-1, 8, false},
    {CUDA_R_16F, 2, true},
    {CUDA_R_32F, 4, true},
    {CUDA_R_64F, 8, true},
    {CUDA_R_16BF, 2, true},
    {CUDA_R_8F_E4M3, 1, true},
    {CUDA_R_8F_E5M2, 1, true},
};

struct trial {
    const struct rank *self;
    ncclDataType_t type;
    size_t count;
    bool is_in_place;
    char *input, *output;
    _Alignas(8) char given[ROOM], expected[ROOM], found[ROOM];
};

static void put(char *array, size_t index, ncclDataType_t type, double value)
{
    char *at = array + index * types[type].unit;
    if (types[type].format < 0)
        memcpy(at, &(int64_t){(int64_t)value}, types[type].unit);
    else
        numbers_set(at, types[type].format, value);
}

/* Every type holds these exactly, also times 2 or 4. */
static double element(int rank, size_t index, ncclDataType_t type)
{
    double value = 1 + (index * (rank + 2) + rank + index / 7) % 4;
    return types[type].is_signed && (index >> rank) % 2 ? -value : value;
}

/* The first reduction that is not built in multiplies by 2 to the power of the rank. */
static double reduced(size_t index, ncclDataType_t type, ncclRedOp_t reduction)
{
    double result = element(0, index, type);
    for (int rank = 1; rank < RANKS; rank++) {
        double next = element(rank, index, type);
        result = reduction == ncclProd     ? result * next
                 : reduction == ncclMax    ? fmax(result, next)
                 : reduction == ncclMin    ? fmin(result, next)
                 : reduction >= ncclNumOps ? result + next * (1 << rank)
                                           : result + next;
    }
    return reduction == ncclAvg ? result / RANKS : result;
}

/* Fills an input of `length` elements. In place, the smaller buffer lies `offset` into the other.
 */
static void prepare(struct trial *trial, size_t length, size_t offset, char **input)
{
    memset(trial->expected, UNTOUCHED, ROOM);
    for (size_t i = 0; i < length; i++)
        put(trial->given, i, trial->type, element(trial->self->rank, i, trial->type));
    size_t unit = types[trial->type].unit;
    *input = trial->is_in_place ? trial->output + offset * unit : trial->input;
    if (trial->is_in_place)
        memcpy(trial->expected + offset * unit, trial->given, length * unit);
    OK(cuMemcpyHtoDAsync((CUdeviceptr)trial->input, trial->given, length * unit,
                         trial->self->stream));
    OK(cuMemcpyHtoDAsync((CUdeviceptr)trial->output, trial->expected, ROOM, trial->self->stream));
}

/* All of the room, so that a stray write shows. An average of thirds may be off in its last place.
 */
static void compare(struct trial *trial, ncclRedOp_t reduction)
{
    OK(cuMemcpyDtoHAsync(trial->found, (CUdeviceptr)trial->output, ROOM, trial->self->stream));
    OK(cuStreamSynchronize(trial->self->stream));
    const struct type *type = &types[trial->type];
    for (size_t i = 0; reduction == ncclAvg && type->format >= 0 && i < ROOM; i += type->unit)
        if (fabs((double)(numbers_get(trial->found + i, type->format) -
                          numbers_get(trial->expected + i, type->format))) < 1e-15)
            memcpy(trial->found + i, trial->expected + i, type->unit);
    if (memcmp(trial->found, trial->expected, ROOM) != 0)
        fprintf(stderr, "type %d, reduction %d, count %zu\n", trial->type, reduction, trial->count);
    EXPECT(memcmp(trial->found, trial->expected, ROOM) == 0, true);
}

static void try_reduction(struct trial *trial, ncclRedOp_t reduction, int form)
{
    const struct rank *self = trial->self;
    size_t count = trial->count, first = form == 2 ? self->rank * count : 0;
    size_t offset = trial->is_in_place ? first : 0;
    int root = trial->type % RANKS;
    char *input, *output = trial->output + offset * types[trial->type].unit;
    prepare(trial, form == 2 ? RANKS * count : count, 0, &input);
    if (form == 1)
        OK(ncclReduce(input, self->rank == root ? output : NULL, count, trial->type, reduction,
                      root, self->comm, self->stream));
    else
        OK((form ? ncclReduceScatter : ncclAllReduce)(input, output, count, trial->type, reduction,
                                                      self->comm, self->stream));
    for (size_t i = 0; i < count && (form != 1 || self->rank == root); i++)
        put(trial->expected, offset + i, trial->type, reduced(first + i, trial->type, reduction));
    compare(trial, reduction);
}

/* A scalar on the device is read when the collective runs, and one on the host at once. */
static void try_factor(struct trial *trial, int residence, int form)
{
    const struct rank *self = trial->self;
    _Alignas(8) char scalar[8] = {0};
    char *on_device = trial->input + ROOM - 8;
    ncclRedOp_t reduction;
    put(scalar, 0, trial->type, 1 << self->rank);
    OK(ncclRedOpCreatePreMulSum(&reduction, residence == ncclScalarDevice ? on_device : scalar,
                                trial->type, residence, self->comm));
    OK(cuMemcpyHtoDAsync((CUdeviceptr)on_device, scalar, 8, self->stream));
    memset(scalar, 0, 8);
    try_reduction(trial, reduction, form);
    OK(ncclRedOpDestroy(reduction, self->comm));
}

static void try_reductions(struct trial *trial)
{
    static const size_t counts[] = {1, 2, 31, COUNT_MAX, 64};
    for (int i = 0; i < 3 * (ncclNumOps + 2); i++) {
        trial->count = counts[(i + trial->type) % ARRAY_SIZE(counts)];
        trial->is_in_place = (i + trial->type) % 2;
        if (i / 3 < ncclNumOps)
            try_reduction(trial, i / 3, i % 3);
        else
            try_factor(trial, i / 3 - ncclNumOps, i % 3);
    }
}

/* Block `to` of the output is block `from` of that rank's input. */
static void expect_block(struct trial *trial, size_t to, int rank, size_t from)
{
    for (size_t i = 0; i < trial->count; i++)
        put(trial->expected, to * trial->count + i, trial->type,
            element(rank, from * trial->count + i, trial->type));
}

static void try_movements(struct trial *trial)
{
    ncclComm_t comm = trial->self->comm;
    CUstream stream = trial->self->stream;
    ncclDataType_t type = trial->type;
    int own = trial->self->rank, root = type % RANKS;
    size_t count = trial->count = type % 4 < 2 ? COUNT_MAX : 3;
    char *input, *output = trial->output;
    trial->is_in_place = type % 2;

    prepare(trial, count, 0, &input);
    OK(trial->is_in_place
           ? ncclBcast(output, count, type, root, comm, stream)
           : ncclBroadcast(own == root ? input : NULL, output, count, type, root, comm, stream));
    expect_block(trial, 0, root, 0);
    compare(trial, 0);
    for (int is_to_all = 0; is_to_all < 2; is_to_all++) {
        prepare(trial, count, own * count, &input);
        OK(is_to_all ? ncclAllGather(input, output, count, type, comm, stream)
                     : ncclGather(input, output, count, type, root, comm, stream));
        for (int rank = 0; rank < RANKS && (is_to_all || own == root); rank++)
            expect_block(trial, rank, rank, 0);
        compare(trial, 0);
    }
    prepare(trial, RANKS * count, 0, &input);
    OK(ncclScatter(input, output + own * count * types[type].unit, count, type, root, comm,
                   stream));
    expect_block(trial, own, root, own);
    compare(trial, 0);
    prepare(trial, RANKS * count, 0, &input);
    OK(ncclAlltoAll(input, output, count, type, comm, stream));
    for (int rank = 0; rank < RANKS; rank++)
        expect_block(trial, rank, rank, own);
    compare(trial, 0);
}

static void for_each_type(const struct rank *self, void (*attempt)(struct trial *trial))
{
    struct trial *trial = calloc(1, sizeof *trial);
    void *registration;
    ncclWindow_t window;
    trial->self = self;
    OK(ncclMemAlloc((void **)&trial->input, ROOM));
    OK(ncclMemAlloc((void **)&trial->output, ROOM));
    OK(ncclCommRegister(self->comm, trial->input, ROOM, &registration));
    OK(ncclCommWindowRegister(self->comm, trial->output, ROOM, &window, 0));
    for (; trial->type < ncclNumTypes; trial->type++)
        attempt(trial);
    OK(ncclCommDeregister(self->comm, registration));
    EXPECT(ncclCommDeregister(self->comm, registration), ncclInvalidUsage);
    OK(ncclCommWindowDeregister(self->comm, window));
    OK(ncclMemFree(trial->input));
    OK(ncclMemFree(trial->output));
    free(trial);
}

void reductions(struct rank *self)
{
    for_each_type(self, try_reductions);
}

void movements(struct rank *self)
{
    for_each_type(self, try_movements);
}

/* Each of the three orders of adding these gives another sum. */
void same_bits(struct rank *self)
{
    static const double terms[RANKS] = {1, 1e16, -1e16 + 2};
    double mine[6], all[RANKS][6];
    for (int i = 0; i < 6; i++)
        mine[i] = terms[(i + self->rank) % RANKS];
    double *sums = (double *)ints_new(sizeof all / sizeof(int), 0), *own = sums + 6 * self->rank;
    OK(cuMemcpyHtoDAsync((CUdeviceptr)own, mine, sizeof mine, self->stream));
    OK(ncclAllReduce(own, own, 6, ncclFloat64, ncclSum, self->comm, self->stream));
    OK(ncclAllGather(own, sums, 6, ncclFloat64, self->comm, self->stream));
    OK(cuMemcpyDtoHAsync(all, (CUdeviceptr)sums, sizeof all, self->stream));
    OK(cuStreamSynchronize(self->stream));
    for (int rank = 0; rank < RANKS; rank++)
        for (int i = 0; i < 6; i++)
            EXPECT(all[rank][i],
                   terms[i % RANKS] + terms[(i + 1) % RANKS] + terms[(i + 2) % RANKS]);
    ints_free((int *)sums);
}

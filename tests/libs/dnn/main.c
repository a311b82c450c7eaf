/* Usage: dnn_calls [misuse | apart | SHAPES STEPS]. Checks cuDNN's results against plain
 * references. */
#include <math.h>
#include <string.h>

#include "support.h"

struct driver driver;
void *handle;
const double one = 1, zero = 0;
static struct array arrays[64];
static int array_count;
static unsigned seed = 1;

void fail(const char *file, int line, const char *what)
{
    char reason[256];
    cudnnGetLastErrorString(reason, sizeof reason);
    fprintf(stderr, "%s:%d: %s (%s)\n", file, line, what, reason);
    _Exit(1);
}

int pick(int least, int most)
{
    return least + rand_r(&seed) % (most - least + 1);
}

static size_t bytes_of(const struct array *array)
{
    return array->count * (array->type == DNN_DATA_DOUBLE ? sizeof(double) : sizeof(float));
}

struct array make_array(int type, int rank, const int *dims, bool channels_last, int gap)
{
    struct array array = {.type = type, .count = channels_last ? dims[1] : 1};
    memcpy(array.dims, dims, rank * sizeof *dims);
    for (int i = rank - 1; i >= 0; i--) {
        bool is_innermost = channels_last && i == 1;
        array.strides[i] = is_innermost ? 1 : array.count + (i ? 0 : gap);
        array.count = is_innermost ? array.count : array.strides[i] * dims[i];
    }
    CHECK((array.values = calloc(array.count, sizeof(double))));
    for (int i = 0; i < array.count; i++)
        array.values[i] = pick(-(1 << 20), 1 << 20) * 0x1p-20 + 0x1p-21;
    OK(driver.cuMemAlloc_v2((CUdeviceptr *)&array.data, bytes_of(&array)));
    OK(cudnnCreateTensorDescriptor(&array.descriptor));
    OK(cudnnSetTensorNdDescriptor(array.descriptor, type, rank, dims, array.strides));
    upload(&array);
    return arrays[array_count++] = array;
}

void upload(const struct array *array)
{
    float floats[array->count];
    for (int i = 0; i < array->count; i++)
        floats[i] = array->values[i];
    OK(driver.cuMemcpyHtoD_v2((CUdeviceptr)array->data,
                              array->type ? (void *)array->values : floats, bytes_of(array)));
}

void download(const struct array *array)
{
    float floats[array->count];
    OK(driver.cuMemcpyDtoH_v2(array->type ? (void *)array->values : floats,
                              (CUdeviceptr)array->data, bytes_of(array)));
    for (int i = 0; !array->type && i < array->count; i++)
        array->values[i] = floats[i];
}

void expect(const struct array *array)
{
    double expected[array->count];
    memcpy(expected, array->values, sizeof expected);
    download(array);
    for (int i = 0; i < array->count; i++)
        CHECK(fabs(array->values[i] - expected[i]) <= (array->type ? 1e-11 : 1e-4));
}

void sweep(void)
{
    OK(driver.cuCtxSynchronize());
    for (; array_count; array_count--) {
        struct array *array = &arrays[array_count - 1];
        OK(cudnnDestroyTensorDescriptor(array->descriptor));
        OK(driver.cuMemFree_v2((CUdeviceptr)array->data));
        free(array->values);
    }
}

int main(int argc, char **argv)
{
    static const char *const names[] = {DRIVER_CALLS(CUDA_NAME) NULL};
    CUcontext context;
    CHECK(cuda_open(CUDA_DRIVER, names, &driver, NULL));
    OK(driver.cuInit(0) || driver.cuDevicePrimaryCtxRetain(&context, 0) ||
       driver.cuCtxSetCurrent(context));
    OK(cudnnCreate(&handle));
    CHECK(cudnnGetVersion() / 10000 == 9);
    if (argc == 3) {
        run_layers((int)strtol(argv[1], NULL, 10), (int)strtol(argv[2], NULL, 10));
    } else if (argc == 2 && strcmp(argv[1], "apart") == 0) {
        test_two_servers();
    } else if (argc == 2) {
        test_misuse();
    } else {
        test_convolutions();
        test_arithmetic();
        test_layers();
        test_recurrence();
        test_weights();
        test_ctc();
        test_graphs();
        test_handles();
    }
    puts("passed");
    return 0;
}

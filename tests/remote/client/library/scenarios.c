/* Every role of a library's table, through a server. The argument is a filter for the names. */
#include <libs/toy/calls.h>
#include <unistd.h>

#include "remote/client/scenario.h"

static CUcontext own_context;
static CUstream stream;
static struct toy_box *box;
static float *x;

static int start(void **state)
{
    OK(cuInit(0));
    OK(cuCtxCreate(&own_context, NULL, 0, 0));
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuMemAlloc((CUdeviceptr *)&x, 64 * sizeof *x));
    OK(cuMemsetD32Async((CUdeviceptr)x, 0x3f800000, 64, stream));
    OK(toyCreate(&box));
    OK(toySetStream(box, stream));
    return 0;
}

static int stop(void **state)
{
    OK(toyDestroy(box));
    OK(cuCtxDestroy(own_context));
    return 0;
}

static int sum_of(int n)
{
    float sum = -1;
    OK(toySum(box, n, x, &sum));
    return (int)sum;
}

static struct toy_shape *new_shape(int rows, int columns)
{
    struct toy_shape *shape;
    OK(toyShapeCreate(&shape));
    OK(toyShapeSet(shape, (int[]){rows, columns}, 2));
    return shape;
}

static int64_t volume_of(struct toy_shape *shape)
{
    int64_t volume = -1;
    OK(toyShapeVolume(shape, &volume));
    return volume;
}

static int shape_count(void)
{
    int count = -1;
    OK(toyShapeCount(&count));
    return count;
}

static void scalars_and_results_follow_the_pointer_mode(void **state)
{
    float factor = 2, sum;
    OK(toySscale(box, 4, &factor, x));
    factor = 0;
    assert_int_equal(sum_of(8), 12);
    OK(toySetMode(box, 1));
    OK(toySscale(box, 2, x, x + 8));
    OK(toySum(box, 10, x, x + 32));
    OK(cuStreamSynchronize(stream));
    OK(cuMemcpyDtoH(&sum, (CUdeviceptr)(x + 32), sizeof sum));
    assert_int_equal(sum, 16);
}

static void wrong_arguments_give_the_librarys_status_from_the_call(void **state)
{
    struct toy_shape *shape = new_shape(2, 3);
    for (int repeat = 0; repeat < 2; repeat++) {
        assert_int_equal(toySscale(box, -1, &(float){2}, x), TOY_INVALID);
        assert_int_equal(toySscale(box, 1, NULL, x), TOY_INVALID);
        assert_int_equal(toySetMode(box, 7), TOY_INVALID);
        assert_int_equal(toySetStream(NULL, stream), TOY_STALE_BOX);
        assert_int_equal(toyShapeSet(shape, (int[]){1}, 1000), TOY_INVALID);
        assert_int_equal(toyShapeSet(shape, (int[]){1}, -1), TOY_INVALID);
        assert_int_equal(toyShapeSetAttribute(shape, 99, 1, &shape), TOY_UNSUPPORTED);
        assert_int_equal(toyFill(box, shape, 0), TOY_INVALID);
        assert_int_equal(toyCreate(NULL), TOY_INVALID);
    }
    assert_int_equal(volume_of(shape), 6);
    OK(toyShapeDestroy(shape));
    OK(toyShapeDestroy(NULL));
    OK(cuCtxSynchronize());
}

static void stale_made_up_and_mistaken_handles_give_a_status(void **state)
{
    struct toy_shape *shape = new_shape(1, 1);
    assert_int_equal(toySetMode((void *)shape, 0), TOY_STALE_BOX);
    assert_int_equal(toySetMode((void *)stream, 0), TOY_STALE_BOX);
    assert_int_equal(toySetMode((void *)&shape, 0), TOY_STALE_BOX);
    OK(toyShapeDestroy(shape));
    assert_int_equal(toyShapeDestroy(shape), TOY_INVALID);
    OK(cuStreamSynchronize(stream));
    OK(cuStreamDestroy(stream));
    assert_int_equal(toySscale(box, 1, &(float){2}, x), TOY_INVALID);
}

static void ints_are_handles_too_and_structures_pass_by_value(void **state)
{
    int plans[2], product;
    OK(toyPlanCreate(&plans[0], (struct toy_pair){2, 3}));
    OK(toyPlanCreate(&plans[1], (struct toy_pair){2, 4}));
    for (int i = 0; i < 2; i++) {
        OK(toyPlanProduct(plans[i], &product));
        assert_int_equal(product, 6 + 2 * i);
        OK(toyPlanDestroy(plans[i]));
        assert_int_equal(toyPlanProduct(plans[i], &product), TOY_STALE_PLAN);
    }
    assert_int_equal(toyPlanProduct(0, &product), TOY_STALE_PLAN);
}

static void answers_follow_the_contents_of_descriptors(void **state)
{
    struct toy_shape *whole = new_shape(2, 3), *part = new_shape(5, 1), *copy = new_shape(1, 1);
    assert_int_equal(volume_of(whole), 6);
    OK(toyShapeSet(whole, (int[]){2, 4}, 2));
    assert_int_equal(volume_of(whole), 8);
    for (int size = 1; size < 7; size++) {
        OK(toyShapeSet(part, (int[]){size % 3 + 1}, 1));
        OK(toyShapeSetAttribute(whole, TOY_PART, 1, &part));
        assert_int_equal(volume_of(whole), 8 * (size % 3 + 1));
        OK(toyShapeGetAttribute(whole, TOY_PART, 1, &copy));
        assert_int_equal(volume_of(copy), size % 3 + 1);
    }
    for (int i = 0; i < 3; i++) {
        float *given = NULL;
        OK(toyShapeSetAttribute(copy, TOY_OPERANDS, 2, (void *[]){x + 4 + 8 * i, &(float){1}}));
        OK(toyShapeGetAttribute(copy, TOY_OPERANDS, 1, &given));
        assert_ptr_equal(given, x + 4 + 8 * i);
    }
    OK(toyShapeDestroy(whole) || toyShapeDestroy(part) || toyShapeDestroy(copy));
}

static void an_object_lives_while_another_points_to_it(void **state)
{
    int before = shape_count();
    struct toy_shape *whole = new_shape(2, 1), *part = new_shape(7, 1);
    OK(toyShapeSetAttribute(whole, TOY_PART, 1, &part));
    OK(toyShapeDestroy(part));
    assert_int_equal(shape_count(), before + 2);
    assert_int_equal(volume_of(whole), 14);
    OK(toyShapeDestroy(whole));
    assert_int_equal(shape_count(), before);
    for (int i = 0; i < 1000; i++) {
        struct toy_shape *a = new_shape(1, 1), *b = new_shape(1, 1);
        OK(toyShapeSetAttribute(a, TOY_PART, 1, &b) || toyShapeSetAttribute(b, TOY_PART, 1, &a));
        OK(toyShapeDestroy(a) || toyShapeDestroy(b));
    }
    assert_in_range(shape_count(), before, before + 100);
}

static void a_descriptor_keeps_its_host_scalars(void **state)
{
    struct toy_shape *shape = new_shape(2, 4);
    for (int i = 1; i < 4; i++) {
        OK(toyShapeSetAttribute(shape, TOY_OPERANDS, 2, (void *[]){x, &(float){(float)i}}));
        OK(toyFill(box, shape, i));
        assert_int_equal(sum_of(8), 16 * i);
    }
    OK(toyShapeDestroy(shape));
}

static void only_opaque_structures_that_were_given_out_are_taken(void **state)
{
    struct toy_choice choices[3];
    int value = 0;
    memset(choices, 0xff, sizeof choices);
    OK(toyChoose(3, choices));
    assert_true(choices[1].rank == 2 && choices[2].rank == 0);
    OK(toyUse(&choices[1], &value));
    assert_int_equal(value, 20);
    choices[1].hidden++;
    assert_int_equal(toyUse(&choices[1], &value), TOY_INVALID);
}

static void strings_workspaces_and_other_results_travel(void **state)
{
    int total = 10;
    char room[1];
    OK(toyMeasure(box, "four", &total, room, 20 * MIB, room));
    assert_int_equal(toyMeasure(box, "three", &total, room, 1, NULL), TOY_MEMORY);
    assert_int_equal(total, 19);
    assert_int_equal(toyVersion(), (size_t)2 << 40);
    const char *success = toyName(0);
    assert_string_equal(toyName(1), "failure");
    assert_string_equal(success, "success");
    CUstream given;
    OK(toyGetStream(box, &given));
    assert_ptr_equal(given, stream);
    assert_int_equal(toyGetStream(box, NULL), TOY_INVALID);
    OK(toyNovelty());
}

static void pinned_registered_and_managed_memory_are_operands(void **state)
{
    float *kinds[3] = {[1] = aligned_alloc(4096, 4096)};
    OK(cuMemAllocHost((void **)&kinds[0], 4096));
    OK(cuMemHostRegister(kinds[1], 4096, CU_MEMHOSTREGISTER_DEVICEMAP));
    OK(cuMemAllocManaged((CUdeviceptr *)&kinds[2], 4096, CU_MEM_ATTACH_GLOBAL));
    for (int round = 1; round < 4; round++) {
        for (int i = 0; i < 3; i++) {
            kinds[i][0] = (float)round;
            OK(toySscale(box, 1, &(float){3}, kinds[i]));
        }
        OK(toyDoubleEach(box, 3, kinds));
        OK(toySum(box, 1, kinds[2], &kinds[0][1]));
        assert_int_equal(kinds[0][1], 6 * round);
        OK(cuStreamSynchronize(stream));
        for (int i = 0; i < 3; i++)
            assert_int_equal(kinds[i][0], 6 * round);
    }
    OK(cuMemHostUnregister(kinds[1]));
    OK(cuMemFreeHost(kinds[0]));
    free(kinds[1]);
}

static void an_operand_without_elements_may_lie_just_past_memory_from_a_pool(void **state)
{
    float *pooled, sum;
    OK(cuMemAllocAsync((CUdeviceptr *)&pooled, 128 * sizeof *pooled, stream));
    OK(cuMemsetD32Async((CUdeviceptr)pooled, 0x3f800000, 128, stream));
    OK(toySscale(box, 0, &(float){2}, pooled + 128));
    OK(toySum(box, 128, pooled, &sum));
    assert_int_equal(sum, 128);
    OK(cuMemFreeAsync((CUdeviceptr)pooled, stream));
    OK(cuStreamSynchronize(stream));
}

static void operations_are_captured_and_their_nodes_stay_closed(void **state)
{
    CUgraph graph;
    CUgraphExec exec;
    CUgraphNode node;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(toySscale(box, 2, &(float){3}, x));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphGetNodes(graph, &node, &(size_t){1}));
    FAILS(cuGraphKernelNodeGetParams(node, &(CUDA_KERNEL_NODE_PARAMS){0}), NOT_PERMITTED);
    OK(cuGraphInstantiate(&exec, graph, 0));
    assert_int_equal(sum_of(2), 2);
    OK(cuGraphLaunch(exec, stream) || cuGraphLaunch(exec, stream));
    assert_int_equal(sum_of(2), 18);
}

static void a_wait_covers_the_operations_before_it(void **state)
{
    float *seen;
    CUevent event;
    OK(cuEventCreate(&event, 0));
    OK(cuMemAllocHost((void **)&seen, sizeof *seen));
    *seen = 1;
    for (int i = 1; i < 20; i++) {
        OK(cuStreamSynchronize(stream));
        OK(toySscale(box, 1, &(float){2}, seen));
        OK(i % 2 ? cuStreamSynchronize(stream)
                 : toyRecord(box, event) || cuEventSynchronize(event));
        assert_int_equal(*seen, 1 << i);
    }
    OK(cuMemFreeHost(seen));
}

static void *scale_in_own_stream(void *unused)
{
    OK(cuCtxSetCurrent(own_context));
    OK(toySscale(box, 1, &(float){5}, x));
    OK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    return NULL;
}

static void each_thread_has_its_own_default_stream(void **state)
{
    pthread_t thread;
    float first;
    OK(cuStreamSynchronize(stream));
    OK(toySetStream(box, CU_STREAM_PER_THREAD));
    OK(cuStreamWaitValue32(CU_STREAM_PER_THREAD, (CUdeviceptr)(x + 1), 7, CU_STREAM_WAIT_VALUE_EQ));
    pthread_create(&thread, NULL, scale_in_own_stream, NULL);
    pthread_join(thread, NULL);
    OK(cuMemcpyDtoHAsync(&first, (CUdeviceptr)x, sizeof first, stream));
    OK(cuStreamWriteValue32(stream, (CUdeviceptr)(x + 1), 7, 0));
    OK(cuCtxSynchronize());
    assert_int_equal(first, 5);
    assert_int_equal(sum_of(1), 5);
}

static void *release_later(void *unused)
{
    CUstream other;
    struct toy_shape *shape;
    OK(cuCtxSetCurrent(own_context));
    OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    usleep(20000);
    assert_int_equal(volume_of(shape = new_shape(9, 9)), 81);
    OK(toyShapeDestroy(shape));
    OK(cuStreamWriteValue32(other, (CUdeviceptr)(x + 63), 7, 0));
    OK(cuStreamSynchronize(other));
    return NULL;
}

static void a_call_that_blocks_holds_up_no_other_thread(void **state)
{
    pthread_t thread;
    OK(cuStreamSynchronize(stream));
    OK(cuStreamWaitValue32(stream, (CUdeviceptr)(x + 63), 7, CU_STREAM_WAIT_VALUE_EQ));
    pthread_create(&thread, NULL, release_later, NULL);
    assert_int_equal(sum_of(4), 4);
    pthread_join(thread, NULL);
}

static void a_queued_call_that_fails_is_loud_and_spoils_its_object(void **state)
{
    struct toy_shape *shape = new_shape(3, 3);
    OK(toyShapeSet(shape, (int[]){-1}, 1));
    assert_int_equal(toyShapeVolume(shape, &(int64_t){0}), TOY_INVALID);
    assert_int_equal(toySum(box, 1, x, &(float){0}), TOY_FAILED);
    FAILS(cuCtxSynchronize(), ILLEGAL_STATE);
    OK(toyShapeDestroy(shape));
    OK(cuCtxSynchronize());
}

static void a_host_address_as_an_operand_faults(void **state)
{
    float host = 1;
    OK(toySscale(box, 0, &(float){2}, &host));
    OK(cuStreamSynchronize(stream));
    OK(toySscale(box, 1, &(float){2}, &host));
    FAILS(cuStreamSynchronize(stream), ILLEGAL_ADDRESS);
}

static void an_operation_that_is_not_served_fails_the_context(void **state)
{
    assert_int_equal(toyAtHome(NULL), TOY_UNSUPPORTED);
    assert_int_not_equal(cuCtxSynchronize(), CUDA_SUCCESS);
}

/* test_requests.py counts the round trips of ROUNDS steps. */
static void steps(void **state)
{
    const char *rounds = getenv("ROUNDS");
    struct toy_shape *kept = new_shape(1, 1);
    for (int round = 0; round < (rounds ? atoi(rounds) : 1); round++) {
        struct toy_shape *shape = new_shape(2, 2);
        OK(toyShapeSetAttribute(shape, TOY_OPERANDS, 2,
                                (void *[]){x + 1 + 2 * round, &(float){1}}));
        OK(toyShapeSet(kept, (int[]){3}, 1));
        assert_int_equal(volume_of(shape) * volume_of(kept), 12);
        OK(toySetStream(box, stream) || toySetMode(box, 0) || toyGetStream(box, &(CUstream){0}));
        OK(toyFill(box, shape, round));
        OK(toySscale(box, round, &(float){(float)round}, x));
        OK(toyShapeDestroy(shape));
        sum_of(1);
    }
}

/* On two servers. */
static void apart(void **state)
{
    CUcontext second;
    CUdeviceptr there;
    struct toy_box *other;
    float sum;
    OK(cuCtxCreate(&second, NULL, 0, 1));
    OK(cuMemAlloc(&there, 64));
    OK(cuMemsetD32(there, 0x40000000, 16));
    OK(toyCreate(&other));
    OK(toySum(other, 4, (float *)there, &sum));
    assert_int_equal(sum, 8);
    assert_int_equal(toySum(other, 4, x, &sum), TOY_UNSUPPORTED);
    assert_int_equal(sum_of(4), 4);
    OK(toyDestroy(other));
    OK(cuCtxDestroy(second));
}

/* The first calls of a process. Only the second needs a context. */
static int create(void)
{
    size_t major = toyVersion() >> 40;
    OK(cuCtxGetCurrent(&own_context));
    assert_null(own_context);
    return printf("%d %zu\n", toyCreate(&box), major) < 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(int count, char **words)
{
    if (count > 1 && strcmp(words[1], "create") == 0)
        return create();
    const struct CMUnitTest tests[] = {
        TEST(scalars_and_results_follow_the_pointer_mode),
        TEST(wrong_arguments_give_the_librarys_status_from_the_call),
        TEST(stale_made_up_and_mistaken_handles_give_a_status),
        TEST(ints_are_handles_too_and_structures_pass_by_value),
        TEST(answers_follow_the_contents_of_descriptors),
        TEST(an_object_lives_while_another_points_to_it),
        TEST(a_descriptor_keeps_its_host_scalars),
        TEST(only_opaque_structures_that_were_given_out_are_taken),
        TEST(strings_workspaces_and_other_results_travel),
        TEST(pinned_registered_and_managed_memory_are_operands),
        TEST(an_operand_without_elements_may_lie_just_past_memory_from_a_pool),
        TEST(operations_are_captured_and_their_nodes_stay_closed),
        TEST(a_wait_covers_the_operations_before_it),
        TEST(each_thread_has_its_own_default_stream),
        TEST(a_call_that_blocks_holds_up_no_other_thread),
        TEST(a_queued_call_that_fails_is_loud_and_spoils_its_object),
        TEST(a_host_address_as_an_operand_faults),
        TEST(an_operation_that_is_not_served_fails_the_context),
        TEST(steps),
        TEST(apart),
    };
    if (count > 1)
        cmocka_set_test_filter(words[1]);
    else
        cmocka_set_skip_filter("apart");
    return cmocka_run_group_tests(tests, NULL, NULL);
}

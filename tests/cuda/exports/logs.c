#include "support/unit.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GAP "Earlier messages are left out.\n"

static char text[25600];

struct heard {
    int count;
    char last[256];
};

static void hear(void *data, CUlogLevel level, char *message, size_t length)
{
    struct heard *heard = data;
    heard->count++;
    snprintf(heard->last, sizeof heard->last, "%.*s", (int)length, message);
}

static const char *dump(CUlogIterator *iterator, size_t size)
{
    assert_int_equal(cuLogsDumpToMemory(iterator, text, &size, 0), CUDA_SUCCESS);
    assert_int_equal(size, strlen(text));
    return text;
}

static CUlogIterator current(void)
{
    CUlogIterator iterator;
    assert_int_equal(cuLogsCurrent(&iterator, 0), CUDA_SUCCESS);
    return iterator;
}

/* This driver serves hardly a call, and says so once for each. */
static void a_callback_hears_messages_until_it_is_unregistered(void **state)
{
    static struct heard first, second;
    CUlogsCallbackHandle handle;
    assert_int_equal(cuLogsRegisterCallback(hear, &first, &handle), CUDA_SUCCESS);
    assert_int_equal(cuLogsRegisterCallback(hear, &second, NULL), CUDA_SUCCESS);
    assert_string_equal(dump(NULL, sizeof text), "");
    cuStreamQuery(NULL);
    assert_non_null(strstr(first.last, "cuStreamQuery is not supported"));
    assert_int_equal(cuLogsUnregisterCallback(handle), CUDA_SUCCESS);
    assert_int_equal(cuLogsUnregisterCallback(handle), CUDA_ERROR_INVALID_VALUE);
    cuEventQuery(NULL);
    assert_int_equal(first.count, 1);
    assert_int_equal(second.count, 2);
}

static void a_small_buffer_gets_the_newest_messages_that_fit(void **state)
{
    CUlogIterator start = current(), iterator = start;
    cuStreamSynchronize(NULL);
    cuEventSynchronize(NULL);
    size_t size = 40;
    assert_int_equal(cuLogsDumpToMemory(&iterator, text, &size, 0), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(size, 0);
    size_t whole = strlen(dump(&iterator, sizeof text));
    assert_ptr_equal(strstr(text, "kerf: cuStreamSynchronize"), text);
    assert_string_equal(dump(&iterator, sizeof text), "");
    iterator = start;
    assert_int_equal(strlen(dump(&iterator, whole + 1)), whole);
    assert_ptr_equal(strstr(dump(&start, whole), GAP "kerf: cuEventSynchronize"), text);
}

static void dumps_to_a_file_add_up(void **state)
{
    char path[] = "/tmp/kerf-logs-XXXXXX", written[1024] = {0};
    int file = mkstemp(path);
    CUlogIterator start = current(), iterator = start;
    cuMemFreeHost(NULL);
    assert_int_equal(cuLogsDumpToFile(&iterator, path, 0), CUDA_SUCCESS);
    cuModuleUnload(NULL);
    assert_int_equal(cuLogsDumpToFile(&iterator, path, 0), CUDA_SUCCESS);
    unlink(path);
    assert_true(read(file, written, sizeof written - 1) > 0);
    close(file);
    assert_string_equal(written, dump(&start, sizeof text));
}

static void bad_arguments_are_refused(void **state)
{
    const CUresult results[] = {
        cuLogsRegisterCallback(NULL, NULL, NULL),
        cuLogsUnregisterCallback(NULL),
        cuLogsCurrent(NULL, 0),
        cuLogsCurrent(&(CUlogIterator){0}, 1),
        cuLogsDumpToMemory(NULL, NULL, &(size_t){1}, 0),
        cuLogsDumpToMemory(NULL, text, NULL, 0),
        cuLogsDumpToMemory(NULL, text, &(size_t){0}, 0),
        cuLogsDumpToMemory(&(CUlogIterator){current() + 1}, text, &(size_t){sizeof text}, 0),
        cuLogsDumpToFile(NULL, NULL, 0),
        cuLogsDumpToFile(NULL, "/", 0),
        cuLogsDumpToFile(NULL, "/dev/full", 0),
    };
    for (size_t i = 0; i < sizeof results / sizeof *results; i++)
        assert_int_equal(results[i], CUDA_ERROR_INVALID_VALUE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_callback_hears_messages_until_it_is_unregistered),
        cmocka_unit_test(a_small_buffer_gets_the_newest_messages_that_fit),
        cmocka_unit_test(dumps_to_a_file_add_up),
        cmocka_unit_test(bad_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

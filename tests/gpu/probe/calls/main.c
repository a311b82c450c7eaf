/* The probe's questions to the driver's calls. Usage: probe_calls SECTION FIRST [SYMBOL...] */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "gpu/probe/calls/objects.h"

#define QUESTION_SECONDS 10

struct ask_frame ask_frame;
static long to_pass_over;
static const char *separator;
static char **symbols;

bool ask_begin(const char *question)
{
    if (to_pass_over-- > 0)
        return false;
    printf("%s%s\t", ask_frame.prefix ? ask_frame.prefix : "", question);
    separator = "";
    alarm(QUESTION_SECONDS);
    if (ask_frame.before)
        ask_frame.before();
    return true;
}

void ask_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs(separator, stdout);
    vprintf(format, arguments);
    va_end(arguments);
    separator = " ";
}

void ask_result(int result)
{
    const char *name = NULL;
    if (result == ASK_NOTHING)
        return;
    if (cuGetErrorName(result, &name) != CUDA_SUCCESS)
        ask_say("%d", result);
    else
        ask_say("%s", name + strlen(result ? "CUDA_ERROR_" : "CUDA_"));
}

void ask_end(void)
{
    if (ask_frame.after)
        ask_frame.after();
    putchar('\n');
    CUcontext current = NULL;
    if (cuCtxGetCurrent(&current) == CUDA_SUCCESS && current && cuCtxSynchronize() != CUDA_SUCCESS)
        _exit(ASK_AGAIN);
}

void ask_must(const char *call, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return;
    ask_say("unasked: %.*s gave", (int)strcspn(call, "("), call);
    ask_result(result);
    putchar('\n');
    _exit(ASK_AGAIN);
}

/* Every argument is zero. A callee ignores those that it does not have. */
static void ask_before_init(void)
{
    for (; *symbols; symbols++) {
        if (!ask_begin(*symbols))
            continue;
        int (*call)(long, ...) = dlsym(RTLD_DEFAULT, *symbols);
        if (call)
            ask_result(call(0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L));
        else
            ask_say("absent");
        ask_end();
    }
}

static void ask_misuse(void)
{
    ask_frame.before = objects_make;
    ask_misuse_of_contexts();
    ask_misuse_of_memory();
    ask_misuse_of_work();
}

static const struct {
    const char *name;
    void (*ask)(void);
    bool initialised;
} sections[] = {
    {"device", ask_device, true},    {"before-init", ask_before_init, false},
    {"misuse", ask_misuse, true},    {"stale", ask_stale, true},
    {"capture", ask_captures, true}, {"attribute", ask_attributes, true},
    {"size", ask_sizes, true},       {"rule", ask_rules, true},
};

int main(int argc, char **argv)
{
    /* A crash must lose no output, and leave no file. */
    setvbuf(stdout, NULL, _IONBF, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (size_t i = 0; argc >= 3 && i < ARRAY_SIZE(sections); i++) {
        if (strcmp(argv[1], sections[i].name) != 0)
            continue;
        to_pass_over = strtol(argv[2], NULL, 10);
        symbols = argv + 3;
        CUresult result = sections[i].initialised ? cuInit(0) : CUDA_SUCCESS;
        if (result != CUDA_SUCCESS) {
            fprintf(stderr, "probe: cuInit gave %d; 'kerf doctor' tells why\n", result);
            return 1;
        }
        sections[i].ask();
        /* What the questions left behind could trouble the driver's own clean-up. */
        _exit(0);
    }
    fprintf(stderr, "usage: %s SECTION FIRST [SYMBOL...]\n", argv[0]);
    return 2;
}

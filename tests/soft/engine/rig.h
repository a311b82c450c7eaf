/* A stand-in for the driver, with which a test runs PTX text. One rig serves a test program. */
#ifndef KERF_TESTS_SOFT_ENGINE_RIG_H
#define KERF_TESTS_SOFT_ENGINE_RIG_H

#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "soft/engine/exec.h"
#include "support/unit.h"

#define RIG_BYTES (256 * KIB)
#define RIG_HEADER ".version 9.0\n.target sm_90\n.address_size 64\n"

extern struct rig {
    struct exec_space *space;
    struct exec_pool *pool;
    struct exec_module *module; /* the last one loaded */
    union {
        /* RIG_BYTES of device memory, zero when a test starts. The pages around it are not mapped.
         */
        uint8_t *bytes;
        uint32_t *words;
        uint64_t *longs;
        float *floats;
    };
    struct exec_error error;
    struct exec_fault fault;
    char output[4096]; /* of printf and assert */
} rig;

/*
 * A kernel's body. It finds these registers: %data with the address of the memory, %t with the
 * thread's index in the grid, %mine with the address of word %t, and %p<8>, %h<8> (16 bits), %r<32>
 * and %d<16> (64 bits) to use. Sizes of 0 mean 1.
 */
struct job {
    const char *body;
    const char *before; /* functions and variables */
    uint32_t blocks, threads, shared_bytes, stack_bytes;
    bool cooperative;
    const atomic_bool *abort;
    const struct observer *observer;
};

/* Both place the module. The result is that of the first step that fails. */
int rig_load_sources(const char *const *texts, size_t count);
int rig_load(struct job job);
/* Runs the kernel "k" of the module that is loaded. Any thread. */
enum exec_status rig_launch(struct job job, struct exec_fault *fault);
/* Loads, which must succeed, and launches. */
enum exec_status rig_try(struct job job);
/* The same, and the launch must succeed too. */
void rig_run(struct job job);

#define JOB(...) ((struct job){.body = __VA_ARGS__})
#define RUN(...) rig_run(JOB(__VA_ARGS__))

/* Valid until the eighth call after this one. */
const char *text(const char *format, ...) PRINTF_LIKE(1);
void assert_contains(const char *haystack, const char *needle);

int rig_open(void **state);
int rig_close(void **state);

#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_open, rig_close)

#endif

/*
 * Putting questions to a driver. Each prints a line: the question, a tab, and the answer.
 *
 * A question may crash the driver or spoil the context. The process then ends, and its caller
 * starts another at the next question, so no answer depends on an earlier one. Main thread only.
 */
#ifndef KERF_TESTS_GPU_PROBE_CALLS_ASK_H
#define KERF_TESTS_GPU_PROBE_CALLS_ASK_H

#include <cuda.h>
#include <stdbool.h>

#include "base/macros.h"

/* The exit status that asks the caller to go on in a new process. */
#define ASK_AGAIN 3

/* What a section does around each of its questions. Any member may be null. */
struct ask_frame {
    const char *prefix;
    void (*before)(void);
    void (*after)(void);
};

extern struct ask_frame ask_frame;

/* Returns false for a question that an earlier process has had. Otherwise ask_end must follow. */
bool ask_begin(const char *question);
void ask_say(const char *format, ...) PRINTF_LIKE(1);
void ask_result(int result);
void ask_end(void);

/* For a step that is no part of the question. Its failure becomes the answer. */
#define MUST(call) ask_must(#call, call)
void ask_must(const char *call, CUresult result);

/*
 * Makes up to four calls in their order. Their text is the question, and their results the answer.
 * Records keep that text, so a question that is reworded is a new one.
 */
#define ASK(...)                                                                                   \
    (ask_begin(#__VA_ARGS__) ? ASK_STEPS(__VA_ARGS__, ASK_NOTHING, ASK_NOTHING, ASK_NOTHING, 0)    \
                             : (void)0)
#define ASK_NOTHING (-1)
#define ASK_STEPS(a, b, c, d, ...)                                                                 \
    (ask_result(a), ask_result(b), ask_result(c), ask_result(d), ask_end())

#define ASK_NUMBER(value)                                                                          \
    (ask_begin(#value) ? (ask_say("%lld", (long long)(value)), ask_end()) : (void)0)

/* The questions. Those about misuse need objects_make in their frame. */
void ask_misuse_of_contexts(void);
void ask_misuse_of_memory(void);
void ask_misuse_of_work(void);
void ask_stale(void);
void ask_captures(void);
void ask_device(void);
void ask_attributes(void);
void ask_sizes(void);
void ask_rules(void);

#endif

/*
 * Opening whichever driver the process has, for code that is not linked to one. Calls are found
 * with dlsym, so a preloaded hook sees each of them. Any thread.
 *
 *     #define CALLS(X) X(cuInit) X(cuMemAlloc_v2)
 *     struct { CALLS(CUDA_MEMBER) } calls;
 *     static const char *const names[] = {CALLS(CUDA_NAME) NULL};
 *     void *library = cuda_open(CUDA_DRIVER, names, &calls, NULL);
 */
#ifndef KERF_CUDA_OPEN_H
#define KERF_CUDA_OPEN_H

#define CUDA_DRIVER "libcuda.so.1"

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration
#define CUDA_MEMBER(symbol) __typeof__(symbol) *symbol;
#define CUDA_NAME(symbol) #symbol,

/*
 * Fills `calls`, which has one pointer for each name, and returns the library, which stays open.
 * A call that the driver lacks gets `stand_in`, or where that is NULL fails the whole. After a
 * failure it returns NULL, and dlerror says why.
 */
void *cuda_open(const char *path, const char *const *names, void *calls, void *stand_in);

#endif

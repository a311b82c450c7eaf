/* The wrappers of the runtime's calls, for programs that find those with dlsym. Any thread. */
#ifndef KERF_SHARE_HOOK_RUNTIME_H
#define KERF_SHARE_HOOK_RUNTIME_H

/* -1 for a name that is not wrapped. */
int runtime_index(const char *symbol);

/* A wrapper that calls `function`, or `function` itself once two other runtimes have been served.
 */
void *runtime_wrapper_for(int index, void *function);

#endif

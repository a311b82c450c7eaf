/* The names of kerf's own files in an installed tree. */
#ifndef KERF_BASE_INSTALLED_H
#define KERF_BASE_INSTALLED_H

#define HOOK_LIBRARY "libcuda_hook.so"
#define SELECT_LIBRARY "libkerf_select.so"

#endif

/* What this machine offers a process. Any thread; errno may change. */
#ifndef KERF_BASE_MACHINE_H
#define KERF_BASE_MACHINE_H

#include <stdint.h>

/* In a container, or under a unit's MemoryMax, a process dies long before the machine is full. */
uint64_t machine_memory(void);

#endif

/* Sleeping on a 32-bit word, also one in memory that processes share. errno is left alone. */
#ifndef KERF_BASE_FUTEX_H
#define KERF_BASE_FUTEX_H

#include <stdatomic.h>
#include <stdint.h>

#define FUTEX_FOREVER UINT64_MAX

/* Sleeps while *word is `expected`, until `deadline_ns` on clock_now_ns(). May return early. */
void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t deadline_ns);
void futex_wake_all(_Atomic uint32_t *word);

#endif

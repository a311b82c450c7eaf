/* Exact checking: the checker as the software device's observer. */
#ifndef KERF_CHECK_EXACT_EXACT_H
#define KERF_CHECK_EXACT_EXACT_H

#include "cuda/observer.h"

extern const struct observer exact_kernel_observer;
extern const struct queue_observer exact_queue_observer;

#endif

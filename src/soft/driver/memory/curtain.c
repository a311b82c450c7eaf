#include "soft/driver/memory/curtain.h"

#include <sys/mman.h>

#include "base/spans.h"

static struct {
    struct spans hidden;
    unsigned users, kernels;
} curtain;

static void protect(uint64_t address, uint64_t size, bool is_open)
{
    mprotect((void *)address, size, is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

static void protect_hidden(bool is_open)
{
    for (const struct span *span = spans_at_or_above(&curtain.hidden, 0); span;
         span = spans_at_or_above(&curtain.hidden, span->end))
        protect(span->start, span->end - span->start, is_open);
}

void curtain_open(enum toucher toucher)
{
    if (LIKELY(!driver.hardware.strict))
        return;
    curtain.kernels += toucher == TOUCHER_KERNEL;
    if (curtain.users++)
        return;
    moves_count(TOUCHER_HOST);
    protect_hidden(true);
}

void curtain_close(enum toucher toucher)
{
    if (LIKELY(!driver.hardware.strict))
        return;
    moves_count(curtain.kernels ? TOUCHER_KERNEL : TOUCHER_DRIVER);
    curtain.kernels -= toucher == TOUCHER_KERNEL;
    if (--curtain.users == 0)
        protect_hidden(false);
}

void curtain_set(uint64_t address, uint64_t size, bool is_visible)
{
    if (LIKELY(!driver.hardware.strict))
        return;
    if (is_visible)
        spans_clear(&curtain.hidden, address, address + size);
    else
        spans_paint(&curtain.hidden, address, address + size, 1);
    protect(address, size, is_visible || curtain.users);
}

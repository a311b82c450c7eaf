/*
 * The strict device counts how much managed memory a GPU would move. Nothing moves here: whoever
 * touches a page leaves it in the process's page tables, which are read and emptied at each change
 * of hands.
 */
#ifndef KERF_SOFT_DRIVER_MEMORY_MOVES_H
#define KERF_SOFT_DRIVER_MEMORY_MOVES_H

#include "soft/driver/core/driver.h"

enum toucher {
    TOUCHER_DRIVER, /* its copies leave pages where they are */
    TOUCHER_HOST,
    TOUCHER_KERNEL,
};

/* Starts and stops counting for a chunk. Without memory for that, it is not counted. */
void moves_watch(uint64_t address, uint64_t size);
void moves_forget(uint64_t address);

/* Ascribes to `toucher` all that was touched since the last time. */
void moves_count(enum toucher toucher);
/* A prefetch. */
void moves_bring(uint64_t address, uint64_t size, enum toucher toucher);
/* Says on stderr how much has moved, if any has. */
void moves_report(void);

#endif

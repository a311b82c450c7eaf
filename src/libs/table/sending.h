/* How a client's stand-in gives a call to the driver that sends it. Any thread. */
#ifndef KERF_LIBS_TABLE_SENDING_H
#define KERF_LIBS_TABLE_SENDING_H

#include "libs/table/row.h"

/* Returns the call's result. `arguments` points to each argument. */
uint64_t sending_call(const struct table_row *row, unsigned major, void *const *arguments);

#endif

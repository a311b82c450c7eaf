#include "libs/table/sending.h"

#include "base/diag.h"
#include "cuda/caller.h"

/* Asking for a version must not cost the program a context on the first device. */
static bool needs_context(const struct table_row *row)
{
    for (unsigned i = 0; i < row->count; i++)
        if (row->parameters[i].form != FORM_VALUE && row->parameters[i].form != FORM_POINTER)
            return true;
    return row->flags & ROW_OPERATION;
}

uint64_t sending_call(const struct table_row *row, unsigned major, void *const *arguments)
{
    const struct driver_extension *extension = caller_extension(6);
    if (extension && extension->call_library) {
        /* Where this fails, the driver knows why. */
        if (needs_context(row))
            caller_take_context();
        else
            caller_start();
        return extension->call_library(row, major, arguments);
    }
    DIAG_ONCE("%s: this library of kerf needs a server; start the program with kerf run",
              row->name);
    return row->result == RESULT_STATUS ? (uint64_t)row->table->absent
           : row->result == RESULT_TEXT ? (uintptr_t) ""
                                        : 0;
}

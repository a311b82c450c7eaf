/* The toy library's work that is written by hand for the worker. */
#include <libs/toy/requests.h>

int work_kerfToyDoubleEach(struct toy_box *box, int count, void *const *xs)
{
    for (int i = 0; i < count; i++)
        if (!xs || !library_owns((uint64_t)xs[i], sizeof(float)))
            return TOY_INVALID;
    return LIBRARY_FUNCTION(toyDoubleEach)(box, count, (float **)xs);
}

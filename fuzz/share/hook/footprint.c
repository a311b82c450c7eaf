/* Images as a program hands them to the driver, read for the sizes of their variables. */
#include "share/hook/footprint.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    footprint_of((struct image){bytes, size});
    return 0;
}

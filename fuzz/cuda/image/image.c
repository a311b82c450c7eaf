/* The fatbin, ELF and archive readers. */
#include "cuda/image/read_all.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_all((struct image){data, size});
    return 0;
}

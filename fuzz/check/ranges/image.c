/* An ELF image of any bytes either loads and unloads, or leaves the registry as it was. */
#include <kerf/ranges.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const uint64_t base = UINT64_C(0x7f0000000000);
    struct kerf_ranges *ranges = kerf_ranges_create();
    if (!kerf_ranges_load_image(ranges, bytes, size, base) &&
        kerf_ranges_unload_image(ranges, base))
        abort();
    if (kerf_ranges_count(ranges))
        abort();
    kerf_ranges_destroy(ranges);
    return 0;
}

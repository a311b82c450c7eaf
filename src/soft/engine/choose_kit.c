/* The choice of vector instructions. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/diag.h"
#include "soft/engine/lanes/kit.h"

extern const struct lane_kit lane_kit_baseline, lane_kit_avx2, lane_kit_avx512;

static const struct lane_kit *chosen;

static void choose(void)
{
    const struct {
        const char *name;
        const struct lane_kit *kit;
        bool usable;
    } kits[] = {
#ifdef EXEC_X86_VARIANTS
        {"avx512", &lane_kit_avx512,
         __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
             __builtin_cpu_supports("avx512bw")},
        {"avx2", &lane_kit_avx2,
         __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             __builtin_cpu_supports("bmi2")},
#endif
        {"baseline", &lane_kit_baseline, true},
    };
    const char *wanted = getenv("KERF_SOFT_VECTORS");
    for (size_t i = 0; i < ARRAY_SIZE(kits); i++) {
        if (kits[i].usable && wanted && strcmp(wanted, kits[i].name) == 0) {
            chosen = kits[i].kit;
            return;
        }
        if (kits[i].usable && !chosen)
            chosen = kits[i].kit;
    }
    if (wanted && *wanted)
        diag("KERF_SOFT_VECTORS=%s is ignored: it must be one of avx512, avx2 and baseline that "
             "this processor and this build have",
             wanted);
}

const struct lane_kit *lane_kit(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return chosen;
}

#include "cuda/chip.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/diag.h"

static const struct chip chips[] = {
    {70, 96, 2048, 32},   {75, 64, 1024, 16},   {80, 164, 2048, 32},  {86, 100, 1536, 16},
    {87, 164, 1536, 16},  {89, 100, 1536, 24},  {90, 228, 2048, 32},  {100, 228, 2048, 32},
    {103, 228, 2048, 32}, {110, 228, 1536, 24}, {120, 100, 1536, 24}, {121, 100, 1536, 24},
};

const struct chip *chip_for(unsigned architecture)
{
    for (size_t i = 0; i < ARRAY_SIZE(chips); i++)
        if (chips[i].architecture >= architecture)
            return &chips[i];
    return NULL;
}

bool chip_read_setting(struct chip_choice *choice)
{
    const char *text = getenv(CHIP_VARIABLE);
    *choice = (struct chip_choice){.is_set = text && *text};
    if (!text || !*text)
        return true;
    char known[ARRAY_SIZE(chips) * sizeof " 10.0"] = "";
    for (size_t i = 0; i < ARRAY_SIZE(chips); i++) {
        char dotted[16], plain[16];
        unsigned architecture = chips[i].architecture;
        snprintf(dotted, sizeof dotted, "%u.%u", architecture / 10, architecture % 10);
        snprintf(plain, sizeof plain, "%u", architecture);
        if (strcmp(text, dotted) == 0 || strcmp(text, plain) == 0) {
            choice->chip = &chips[i];
            return true;
        }
        snprintf(known + strlen(known), sizeof known - strlen(known), " %s", dotted);
    }
    diag(CHIP_VARIABLE " is '%s'; give one of%s", text, known);
    return false;
}

static bool are_twins(const struct chip *a, const struct chip *b)
{
    return a->architecture / 10 == b->architecture / 10 && a->shared_kib == b->shared_kib &&
           a->threads == b->threads && a->blocks == b->blocks;
}

bool chip_runs(struct chip_choice choice, unsigned architecture)
{
    const struct chip *able = chip_for(architecture);
    return architecture <= choice.chip->architecture ||
           (!choice.is_set && able && are_twins(choice.chip, able));
}

/* Damages PTX a word at a time, so that much of the result still parses. */
#ifndef KERF_TESTS_CUDA_PTX_MUTATE_H
#define KERF_TESTS_CUDA_PTX_MUTATE_H

#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "support/unit.h"

#define MUTATE_MAX 8192
#define MUTATE_SEPARATORS " \n,;.[]{}()+"

/* A word, or else one other character. */
static inline const char *random_word(const char *source, uint64_t *seed, int *length)
{
    const char *word = source + random_below(seed, strlen(source));
    while (word > source && !strchr(MUTATE_SEPARATORS, word[-1]))
        word--;
    *length = (int)max_u64(strcspn(word, MUTATE_SEPARATORS), 1);
    return word;
}

/* Replaces one word by another of the text, by an awkward one, or by nothing. Returns the length.
 */
static inline size_t mutate(const char *original, uint64_t seed, char mutant[MUTATE_MAX])
{
    static const char *const awkward[] = {
        "", "0", "-1", "4096", "0x7fffffff", "0x8000000000000000", "_", "{", "b64", "u8", "pred"};
    int old_length, new_length;
    const char *old = random_word(original, &seed, &old_length);
    const char *new = random_word(original, &seed, &new_length);
    /* Like for like, most of the time. */
    for (int tries = (int)random_below(&seed, 64); tries && *new != *old; tries--)
        new = random_word(original, &seed, &new_length);
    if (random_below(&seed, 4) == 0) {
        new = awkward[random_below(&seed, ARRAY_SIZE(awkward))];
        new_length = (int)strlen(new);
    }
    snprintf(mutant, MUTATE_MAX, "%.*s%.*s%s", (int)(old - original), original, new_length, new,
             old + old_length);
    return strlen(mutant);
}

#endif

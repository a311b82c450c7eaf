/*
 * CUDA's types of numbers on the host, named by cudaDataType: floats of 8 to 64 bits, integers of
 * 8 and 32 bits, and their complex forms. Any thread.
 *
 * A value is rounded once, to the nearest and then to even. Integers and 8-bit floats saturate, as
 * NVIDIA's libraries have them do, and a NaN becomes the integer 0. A real type drops the imaginary
 * part. Addresses are aligned to the type's real part.
 */
#ifndef KERF_LIBS_NUMBERS_NUMBERS_H
#define KERF_LIBS_NUMBERS_NUMBERS_H

#include <library_types.h>
#include <stdbool.h>
#include <stddef.h>

/* In bytes. 0 for a type that is not served, which the calls below must not be given. */
unsigned numbers_size(int type);
/* The type of a complex type's parts, or the type itself. */
int numbers_part(int type);

static inline bool numbers_is_complex(int type)
{
    return numbers_part(type) != type;
}

double _Complex numbers_get(const void *at, int type);
void numbers_set(void *at, int type, double _Complex value);

/* Fastest to and from floats. The arrays may overlap only where the types are equal. */
void numbers_convert(void *to, int to_type, const void *from, int from_type, size_t count);

#endif

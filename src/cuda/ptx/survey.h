/*
 * Questions about PTX that its tokens answer, with no grammar. So they also take instructions and
 * directives that are newer than our parser. The text is untrusted. Any thread.
 */
#ifndef KERF_CUDA_PTX_SURVEY_H
#define KERF_CUDA_PTX_SURVEY_H

#include <stddef.h>
#include <stdint.h>

/* What its variables in global and constant memory take together. It stops at UINT64_MAX. */
uint64_t ptx_variable_bytes(const char *text, size_t size);

/*
 * A linker's output is several units, each with a .version of its own at the start of a line.
 * Returns where the second unit of a text that ends with a NUL begins, or NULL.
 */
const char *ptx_next_unit(const char *text);

#endif

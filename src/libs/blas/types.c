/* Which types go together. */
#include "libs/blas/task.h"

#include "base/macros.h"
#include "libs/numbers/numbers.h"

int blas_scalar_type(int compute, int first)
{
    /* The later ones of a type are reduced or emulated forms, for which full precision will do. */
    static const struct {
        int first, last, real, with_complex;
    } groups[] = {
        {64, 65, CUDA_R_16F, -1},         {68, 69, CUDA_R_32F, CUDA_C_32F},
        {70, 71, CUDA_R_64F, CUDA_C_64F}, {72, 73, CUDA_R_32I, -1},
        {74, 75, CUDA_R_32F, CUDA_C_32F}, {77, 78, CUDA_R_32F, CUDA_C_32F},
        {79, 79, CUDA_R_64F, CUDA_C_64F},
    };
    for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
        if ((compute >= groups[i].first && compute <= groups[i].last) ||
            numbers_part(compute) == groups[i].real)
            return numbers_is_complex(first) ? groups[i].with_complex : groups[i].real;
    return -1;
}

/* Doubles hold a sum of products of bytes exactly. */
int blas_working_type(int type)
{
    if (numbers_is_complex(type))
        return type == CUDA_C_64F ? type : CUDA_C_32F;
    return type == CUDA_R_64F || type == CUDA_R_32I ? CUDA_R_64F : CUDA_R_32F;
}

bool blas_types_multiply(int scalars, int operands, int result)
{
    static const int triples[][3] = {
        {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},  {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},
        {CUDA_C_32F, CUDA_C_32F, CUDA_C_32F},  {CUDA_C_64F, CUDA_C_64F, CUDA_C_64F},
        {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F},  {CUDA_R_32F, CUDA_R_16F, CUDA_R_16F},
        {CUDA_R_32F, CUDA_R_16F, CUDA_R_32F},  {CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF},
        {CUDA_R_32F, CUDA_R_16BF, CUDA_R_32F}, {CUDA_R_32I, CUDA_R_8I, CUDA_R_32I},
        {CUDA_R_32F, CUDA_R_8I, CUDA_R_32F},   {CUDA_C_32F, CUDA_C_8I, CUDA_C_32F},
    };
    for (size_t i = 0; i < ARRAY_SIZE(triples); i++)
        if (triples[i][0] == scalars && triples[i][1] == operands && triples[i][2] == result)
            return true;
    return false;
}

static bool is_float(int type)
{
    return numbers_part(type) == CUDA_R_32F || numbers_part(type) == CUDA_R_64F ||
           type == CUDA_R_16F || type == CUDA_R_16BF;
}

/* Doubles mix with nothing, and real vectors have no complex scalars. */
static bool suits_vectors(int type, int vectors)
{
    return is_float(type) && (numbers_is_complex(vectors) || !numbers_is_complex(type)) &&
           (numbers_part(type) == CUDA_R_64F) == (numbers_part(vectors) == CUDA_R_64F);
}

static bool vectors_fit(const struct blas_task *task)
{
    const struct blas_operand *operands = task->operands;
    int type = operands[BLAS_X].type;
    if (operands[BLAS_Y].access && operands[BLAS_Y].type != type)
        return false;
    if (task->routine == BLAS_COPY || task->routine == BLAS_SWAP)
        return numbers_size(type);
    if (task->routine == BLAS_AMAX || task->routine == BLAS_AMIN)
        return is_float(type);
    for (int role = 0; role <= BLAS_RESULT; role++)
        if (operands[role].access && !suits_vectors(operands[role].type, type))
            return false;
    if ((task->routine == BLAS_ROTM || task->routine == BLAS_ROTMG) && numbers_is_complex(type))
        return false;
    bool is_dot = task->routine == BLAS_DOTU || task->routine == BLAS_DOTC;
    return suits_vectors(task->type, type) &&
           (!operands[BLAS_RESULT].access ||
            numbers_is_complex(operands[BLAS_RESULT].type) == (is_dot && numbers_is_complex(type)));
}

bool blas_types_fit(const struct blas_task *task)
{
    const struct blas_operand *operands = task->operands;
    int first = operands[BLAS_A].type;
    switch (task->routine) {
    case BLAS_GEMV:
        return blas_types_multiply(task->type, first, operands[BLAS_Y].type);
    case BLAS_GEMM:
    case BLAS_SYRK:
    case BLAS_HERK:
        return blas_types_multiply(task->type, first, operands[BLAS_C].type) &&
               (!operands[BLAS_B].access || operands[BLAS_B].type == first);
    default:
        /* No other routine with a matrix has a form that names types. */
        return task->routine >= BLAS_FIRST_WITH_MATRIX || vectors_fit(task);
    }
}

/* cuSOLVER's handles, and its objects that hold options. */
#ifndef KERF_LIBS_SOLVER_OBJECTS_H
#define KERF_LIBS_SOLVER_OBJECTS_H

#include <cuda.h>

#include "libs/solver/abi.h"

/* For libs/table/handles.h. */
enum solver_kind {
    SOLVER_HANDLE = 1,
    SOLVER_PARAMS,
    SOLVER_SYEVJ,
    SOLVER_GESVDJ,
};

/* The modes allow a GPU to be less exact. They are kept only to be read back. */
struct solver_handle {
    CUstream stream;
    int deterministic_mode, math_mode, emulation_strategy;
};

#endif

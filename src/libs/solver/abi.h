/* The values of cuSOLVER's interface, some of which it takes from cuBLAS. */
#ifndef KERF_LIBS_SOLVER_ABI_H
#define KERF_LIBS_SOLVER_ABI_H

enum solver_status {
    SOLVER_SUCCESS = 0,
    SOLVER_NOT_INITIALIZED = 1,
    SOLVER_ALLOC_FAILED = 2,
    SOLVER_INVALID_VALUE = 3,
    SOLVER_EXECUTION_FAILED = 6,
    SOLVER_NOT_SUPPORTED = 9,
};

struct solver_handle;
/* Parameters of the 64-bit calls, or of one of Jacobi's methods. */
struct solver_options;

#endif

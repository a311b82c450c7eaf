kerf_test(blas_device_test SOURCES device.c LIBS blas_device)

# Built with NVIDIA's headers, which the wheels of a set-up without a toolkit leave out.
if(EXISTS ${CUDA_INCLUDE}/cublasLt.h)
  kerf_cuda_program(blas_routines SOURCE routines.cu FOLDER testbin
    LINK ${CUDA_LIB}/libcublas.so.13 ${CUDA_LIB}/libcublasLt.so.13)
endif()
kerf_pytest(test_front_end.py)

kerf_test(blas_bounds SOURCES bounds.c LIBS blas_compute)
kerf_test(blas_edges SOURCES edges.c LIBS blas_compute)

# Built with NVIDIA's headers: the toolkit's, or those of the wheel that make test installs.
file(GLOB header CONFIGURE_DEPENDS ${CUDA_INCLUDE}/cublasLt.h
  ${KERF_DEPS}/cublas/nvidia/cu13/include/cublasLt.h)
if(header)
  list(GET header 0 header)
  cmake_path(GET header PARENT_PATH include)
  file(GLOB libraries ${include}/../lib/libcublas*.so.13 ${include}/../lib64/libcublas*.so.13)
  list(GET libraries 0 library)
  cmake_path(GET library PARENT_PATH folder)
  kerf_cuda_program(blas_routines SOURCE routines.cu FOLDER testbin FLAGS -I${include} -O0
    LINK ${libraries} -Wl,-rpath,${folder})
endif()
kerf_pytest(test_front_end.py STRICT)
kerf_pytest(test_descriptors.py PLAIN)

# What scripts/setup provides: Python with our packages, and NVIDIA's headers and compiler.

set(KERF_DEPS ${PROJECT_SOURCE_DIR}/build/deps CACHE PATH "The folder that scripts/setup fills")
# What was not found may be there after the next set-up.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${KERF_DEPS}/build.done)
set(KERF_PYTHON ${KERF_DEPS}/venv/bin/python)
if(NOT EXISTS ${KERF_PYTHON} OR NOT EXISTS ${KERF_DEPS}/cuda/bin/nvcc)
  message(FATAL_ERROR "${KERF_DEPS} is not set up: run make, or scripts/setup")
endif()

file(REAL_PATH ${KERF_DEPS}/cuda CUDA_ROOT)
set(CUDA_INCLUDE ${CUDA_ROOT}/include)
set(NVCC ${CUDA_ROOT}/bin/nvcc)
find_file(NVIDIA_CUDART libcudart.so.13 PATHS ${CUDA_ROOT}/lib64 ${CUDA_ROOT}/lib
  NO_DEFAULT_PATH REQUIRED)
cmake_path(GET NVIDIA_CUDART PARENT_PATH CUDA_LIB)
find_path(NVML_INCLUDE nvml.h PATHS ${CUDA_INCLUDE} ${KERF_DEPS}/nvidia/cu13/include
  NO_DEFAULT_PATH REQUIRED)
include_directories(SYSTEM ${CUDA_INCLUDE} ${NVML_INCLUDE})

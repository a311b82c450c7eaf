kerf_cuda_image(bench_exec.ptx SOURCE kernels.cu FLAGS -ptx -arch=compute_80 GROUP benches)

set(native -O3 -march=native -ffast-math -fopenmp-simd)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(APPEND native -mprefer-vector-width=512)
endif()
set_source_files_properties(native.c PROPERTIES COMPILE_OPTIONS "${native}")

kerf_bench(bench_exec_engine SOURCES main.c native.c engine.c LIBS exec m)

find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  kerf_bench(bench_exec_opencl SOURCES main.c native.c opencl.c LIBS OpenCL::OpenCL m)
endif()

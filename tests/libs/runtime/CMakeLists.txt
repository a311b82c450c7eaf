# Built for per-thread default streams, so that it goes through the _ptsz and _ptds variants.
kerf_cuda_program(runtime_scenarios SOURCE scenarios.cu FOLDER testbin
  FLAGS --default-stream per-thread)
kerf_cuda_image(runtime_plugin.so SOURCE plugin.cu
  FLAGS -shared -Xcompiler -fPIC -cudart none -gencode arch=compute_80,code=compute_80)

# CUDA 12's headers come from NVIDIA's wheel. The few in crt/ that it lacks are taken from CUDA 13.
file(GLOB cuda12_include CONFIGURE_DEPENDS
  ${KERF_DEPS}/venv/lib/*/site-packages/nvidia/cuda_runtime/include)
if(cuda12_include)
  kerf_executable(runtime_cuda12 testbin tests SOURCES cuda12.c
    LIBS cudart12 PkgConfig::CMOCKA)
  target_include_directories(runtime_cuda12 SYSTEM BEFORE PRIVATE ${cuda12_include})
  kerf_register_test(runtime_cuda12 COMMAND runtime_cuda12
    ENV LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/lib/kerf/soft)
else()
  # Until make test installs the wheel, which the glob then notices.
  kerf_register_test(runtime_cuda12 COMMAND sh -c "echo the wheel of CUDA 12 is missing && false")
endif()

kerf_pytest(test_interface.py PLAIN)
kerf_pytest(test_programs.py THREADED STRICT)
kerf_pytest(test_scenarios.py THREADED)

kerf_bench(runtime_calls SOURCES calls.c LIBS cudart13)
kerf_cuda_image(runtime_module.o SOURCE module.cu GROUP benches
  FLAGS -c -Xcompiler -fPIC -gencode arch=compute_80,code=compute_80)
kerf_bench(runtime_modules SOURCES modules.c LIBS cudart13)
set_target_properties(runtime_modules PROPERTIES ENABLE_EXPORTS ON)

set(ptx_for -gencode arch=compute_75,code=compute_75 -gencode arch=compute_90,code=compute_90)
kerf_cuda_image(image_zstd.fatbin SOURCE tiny.cu FLAGS -fatbin ${ptx_for})
kerf_cuda_image(image_lz4.fatbin SOURCE tiny.cu FLAGS -fatbin -arch=compute_80 --compress-mode=speed)
kerf_cuda_image(image_bare.cubin SOURCE tiny.cu FLAGS -cubin -arch=sm_80)
kerf_cuda_image(image_lines.fatbin SOURCE tiny.cu
  FLAGS -fatbin -lineinfo -gencode arch=compute_80,code=sm_80)
kerf_test(image_readers SOURCES readers.c LIBS image)

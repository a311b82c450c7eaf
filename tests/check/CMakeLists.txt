foreach(name kernel_faults host_faults)
  kerf_cuda_program(${name} SOURCE ${name}.cu FOLDER testbin FLAGS -lineinfo -Xcompiler=-g1)
endforeach()
kerf_cuda_program(library_faults SOURCE library_faults.cu FOLDER testbin RDC)
kerf_cuda_image(kernel_faults.ptx SOURCE kernel_faults.cu FLAGS -ptx -lineinfo -arch=compute_80)
kerf_executable(check_rewrite_file testbin tests SOURCES rewrite_file.c LIBS check_rewrite)

kerf_pytest(test_faults.py STRICT)
kerf_pytest(test_command.py STRICT)
kerf_pytest(test_rewrite.py STRICT)

kerf_test(check_parsers SOURCES parsers.c LIBS check_report check_rewrite)
target_compile_definitions(check_parsers PRIVATE SEEDS="${PROJECT_SOURCE_DIR}/fuzz/check/seeds")
# Beside an audit library, the loader leaves too little room for TSan's thread-local data.
kerf_pytest(test_threads.py THREADED ENV GLIBC_TUNABLES=glibc.rtld.optional_static_tls=4194304)

kerf_executable(cli_opener testbin tests SOURCES opener.c)

# Fixtures that no sanitizer can go into.
kerf_executable(cli_static testbin tests SOURCES nothing.c)
target_compile_options(cli_static PRIVATE -fno-sanitize=all)
target_link_options(cli_static PRIVATE -fno-sanitize=all -static)

kerf_cuda_program(without_ptx SOURCE one_kernel.cu FOLDER testbin ARCH arch=compute_80,code=sm_80)

# build/testlib/kernels/libNAME.so, for the choice of a capability and as files of Python packages.
function(kernel_library name runtime)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  set(library ${PROJECT_BINARY_DIR}/testlib/kernels/lib${name}.so)
  cmake_parse_arguments(ARG "" "" "FLAGS;WITH;LINK" ${ARGN})
  kerf_nvcc(${object} kernel_library.cu -Xcompiler -fPIC ${ARG_FLAGS} -c)
  add_custom_command(OUTPUT ${library} DEPENDS ${object} ${ARG_WITH} VERBATIM
    COMMAND ${NVCC} -shared -cudart ${runtime} -L${CUDA_LIB} ${ARG_LINK} ${object} ${ARG_WITH}
      -o ${library})
  add_custom_target(kernels_${name} DEPENDS ${library})
  add_dependencies(cli_loader kernels_${name})
endfunction()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/testlib/kernels)
kerf_executable(cli_loader testbin tests SOURCES loader.c)
kernel_library(ptx75 shared FLAGS -arch=compute_75)
kernel_library(ptx120 shared FLAGS -gencode arch=compute_80,code=sm_80 -arch=compute_120)
kernel_library(ptx121 shared FLAGS -arch=compute_121)
kernel_library(kept90 shared FLAGS -gencode arch=compute_90,code=sm_90 -lineinfo)
kernel_library(linked90 shared FLAGS -arch=sm_90 -rdc=true LINK -arch=sm_90)
kernel_library(machine90 shared FLAGS -gencode arch=compute_90,code=sm_90 LINK -arch=sm_90)
kernel_library(static120 static FLAGS -arch=compute_120)
kerf_nvcc(${CMAKE_CURRENT_BINARY_DIR}/fast_path.o kernel_library.cu -Xcompiler -fPIC
  -gencode arch=compute_90a,code=compute_90a -DENTRY=fast_path -c)
kernel_library(optional90a shared FLAGS -arch=compute_75 WITH ${CMAKE_CURRENT_BINARY_DIR}/fast_path.o)
kerf_nvcc(${CMAKE_CURRENT_BINARY_DIR}/bare.o kernel_library.cu -Xcompiler -fPIC
  -gencode arch=compute_80,code=sm_80 -DENTRY=bare -c)
kernel_library(half shared FLAGS -arch=compute_75 WITH ${CMAKE_CURRENT_BINARY_DIR}/bare.o)
kernel_library(mostly shared FLAGS -arch=compute_75
  WITH ${CMAKE_CURRENT_BINARY_DIR}/bare.o ${CMAKE_CURRENT_BINARY_DIR}/fast_path.o)
kernel_library(host_only shared FLAGS -gencode arch=compute_90,code=sm_90 -DHOST_ONLY)

kerf_test(cli_top_json SOURCES top_json.c LIBS top_view)

kerf_pytest(test_arguments.py)
kerf_pytest(test_run.py)
kerf_pytest(test_env.py)
kerf_pytest(test_capability.py)
kerf_pytest(test_tools.py PLAIN)
kerf_pytest(test_doctor.py)
kerf_pytest(test_doctor_python.py)
kerf_pytest(test_scripts.py PLAIN)
kerf_pytest(test_top.py)
kerf_pytest(test_metrics.py)

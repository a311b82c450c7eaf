add_library(soft_fixture STATIC EXCLUDE_FROM_ALL fixture.c)
target_include_directories(soft_fixture PRIVATE ${PROJECT_SOURCE_DIR}/tests)
kerf_uses(soft_fixture base soft PkgConfig::CMOCKA)

foreach(name IN ITEMS capture contexts copies graphs green memory modules nested pools rules streams
    strict textures)
  kerf_test(soft_${name} SOURCES ${name}.c LIBS soft_fixture THREADED)
endforeach()
kerf_test(soft_processes SOURCES processes.c LIBS soft_fixture)
kerf_test(soft_hardware SOURCES hardware.c LIBS soft_machine)

# A program whose device code is compiled in parts, and then linked.
set(linked ${PROJECT_BINARY_DIR}/testbin/soft_linked)
set(parts ${linked}_main.o ${linked}_part.o)
if(NOT KERF_SANITIZE)
  kerf_nvcc(${linked}_main.o linked_main.cu -rdc=true -arch=sm_80 -c)
  kerf_nvcc(${linked}_part.o linked_part.cu -rdc=true -arch=sm_80 -c)
  add_custom_command(OUTPUT ${linked} DEPENDS ${parts} VERBATIM
    COMMAND ${NVCC} -dlink -arch=sm_80 -L${CUDA_LIB} ${parts} -o ${linked}_device.o
    COMMAND ${CMAKE_C_COMPILER} ${parts} ${linked}_device.o ${NVIDIA_CUDART} -lstdc++ -o ${linked})
  add_custom_target(soft_linked_program DEPENDS ${linked})
  add_dependencies(tests soft_linked_program)
  kerf_cuda_program(soft_moves SOURCE moves.cu FOLDER testbin)
  kerf_cuda_program(soft_endless SOURCE endless.cu FOLDER testbin)
  kerf_executable(soft_link_files testbin tests SOURCES link_files.c LIBS soft)
endif()
kerf_pytest(test_programs.py PLAIN)

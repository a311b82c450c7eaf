# scripts/carry takes all of gpubin/.
foreach(name load tenant leftovers)
  kerf_cuda_program(${name} SOURCE programs/${name}.cu FOLDER gpubin)
endforeach()
kerf_cuda_program(sm90 SOURCE programs/sm90.cu FOLDER gpubin ARCH arch=compute_90,code=compute_90
  FLAGS -gencode arch=compute_90,code=sm_90)
kerf_cuda_program(sm90_machine_code SOURCE programs/sm90.cu FOLDER gpubin
  ARCH arch=compute_90,code=sm_90)
kerf_cuda_program(wgmma SOURCE programs/wgmma.cu FOLDER gpubin
  ARCH arch=compute_90a,code=compute_90a FLAGS -gencode arch=compute_90a,code=sm_90a)

# The names of the device's attributes, from the installed header.
file(STRINGS ${CUDA_INCLUDE}/cuda.h attributes
  REGEX "^ +CU_DEVICE_ATTRIBUTE_[A-Z0-9_]+ += +[0-9]+,")
string(REGEX MATCHALL "CU_DEVICE_ATTRIBUTE_[A-Z0-9_]+ +=" attributes "${attributes}")
list(TRANSFORM attributes REPLACE "CU_DEVICE_ATTRIBUTE_([A-Z0-9_]+) +=" "ATTRIBUTE(\\1)")
list(JOIN attributes "\n" attributes)
file(CONFIGURE OUTPUT ${KERF_GENERATED}/gpu/attributes.h CONTENT "${attributes}\n")

# No RPATH, so that it gets whichever driver is selected.
file(GLOB sources CONFIGURE_DEPENDS probe/calls/*.c)
kerf_executable(probe_calls gpubin tests SOURCES ${sources} LIBS soft)
set_target_properties(probe_calls PROPERTIES SKIP_BUILD_RPATH ON)

kerf_pytest(test_carried.py PLAIN)
kerf_pytest(test_rows.py PLAIN)
kerf_pytest(test_probe.py PLAIN)
kerf_pytest(test_record_format.py PLAIN)
kerf_pytest(test_records.py PLAIN)

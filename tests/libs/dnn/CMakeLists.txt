kerf_executable(dnn_calls testbin tests SOURCES main.c arithmetic.c building.c convolutions.c
  ctc.c graphs.c handles.c layers.c weights.c
  LIBS soft_cudnn9 cuda m)
kerf_pytest(test_calls.py STRICT)
kerf_pytest(test_descriptors.py PLAIN)

set(fuzz ${PROJECT_SOURCE_DIR}/fuzz)
foreach(name older trees)
  kerf_executable(dnn_random_${name} testbin tests
    SOURCES properties.c building.c ${fuzz}/libs/dnn/${name}.c ${fuzz}/libs/dnn/device.c LIBS dnn_soft)
  target_include_directories(dnn_random_${name} PRIVATE ${fuzz})
  kerf_register_test(dnn_random_${name} COMMAND dnn_random_${name})
endforeach()

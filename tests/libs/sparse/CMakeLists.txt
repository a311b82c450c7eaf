kerf_executable(sparse_calls testbin tests
  SOURCES calls.c rig.c encode.c products.c sums.c solves.c formats.c
  LIBS soft_cusparse12 numbers cuda PkgConfig::CMOCKA)
add_dependencies(sparse_calls sparse_stand_ins)
kerf_pytest(test_calls.py STRICT)

kerf_test(sparse_hostile SOURCES hostile.c ${PROJECT_SOURCE_DIR}/fuzz/libs/sparse/operands.c
  LIBS sparse_soft sparse_without_driver)

set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL TRUE)
include_directories(${PROJECT_SOURCE_DIR}/tests)
kerf_stand_ins(toy FOR_TESTS SOURCES toy.c LIBS operation CLIENT toy_client.c WORKER toy_worker.c)
add_dependencies(tests toy_stand_ins)

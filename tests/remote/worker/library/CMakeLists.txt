# The fuzz target links this too. The worker opens by name what is linked here.
add_library(trusting OBJECT EXCLUDE_FROM_ALL trusting.c ../stand_in.c ../rig.c)
target_include_directories(trusting PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(trusting PRIVATE TOY_MODULE="$<TARGET_FILE:kerf_requests_toy>")
kerf_uses(trusting worker -Wl,--no-as-needed null_driver soft_toy2)
kerf_test(library_random_calls SOURCES random_calls.c LIBS trusting)
add_dependencies(library_random_calls kerf_requests_toy)

kerf_driver(null_driver FOLDER testlib/null)
set_target_properties(null_driver PROPERTIES EXCLUDE_FROM_ALL ON)
add_dependencies(tests null_driver)
add_dependencies(benches null_driver)

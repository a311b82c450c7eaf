file(GENERATE OUTPUT ${KERF_GENERATED}/libs/select/redirects.h
  CONTENT "$<JOIN:$<TARGET_PROPERTY:stand_ins,REDIRECTS>,\n>\n")

# One copy beside each driver, since the library takes its own folder for the choice. It is built
# without the C library, and so without sanitizers: the loader would give it a second copy of both.
foreach(driver soft remote)
  add_library(select_${driver} MODULE select.c keep_ptx.c nvcc_defaults.c linking.c)
  set_target_properties(select_${driver} PROPERTIES OUTPUT_NAME kerf_select
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kerf/${driver})
  target_compile_options(select_${driver} PRIVATE
    -ffreestanding -fno-stack-protector -fno-sanitize=all)
  target_link_options(select_${driver} PRIVATE -nostdlib -fno-sanitize=all -Wl,--no-undefined)
endforeach()

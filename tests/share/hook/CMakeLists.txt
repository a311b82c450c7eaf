# Programs here link the do-nothing driver with no RPATH, so that LD_LIBRARY_PATH picks a driver.
set(hook $<TARGET_FILE:cuda_hook>)
set(libraries ${PROJECT_BINARY_DIR}/testlib/hook)
add_custom_target(hook_tests DEPENDS cuda_hook soft soft_nvml cudart13)
add_dependencies(tests hook_tests)

function(hook_program name source)
  kerf_executable(${name} testbin hook_tests SOURCES ${source} LIBS ${ARGN})
  set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)
endfunction()

function(hook_library name source)
  add_library(${name} SHARED EXCLUDE_FROM_ALL libraries/${source})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${libraries})
  kerf_uses(${name} ${ARGN})
  add_dependencies(hook_tests ${name})
endfunction()

# hook_quota_test(NAME DRIVER_FOLDER [ENV ...] [THREADED]): NAME.c, under a quota of 128 MiB.
function(hook_quota_test name driver)
  kerf_test(hook_${name} SOURCES ${name}.c LIBS null_driver ${ARGN}
    ENV LD_PRELOAD=${hook} LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/${driver}
      KERF_MEMORY=128M KERF_LOG=off KERF_SOFT_DEVICES=2 KERF_SOFT_STATE=private)
  set_target_properties(hook_${name} PROPERTIES SKIP_BUILD_RPATH ON)
  add_dependencies(hook_tests hook_${name})
endfunction()

hook_quota_test(allocators lib/kerf/soft STRICT)
hook_quota_test(captures lib/kerf/soft THREADED STRICT ENV KERF_COMPUTE=90)
hook_quota_test(growth lib/kerf/soft STRICT)
hook_quota_test(pools lib/kerf/soft STRICT)
hook_quota_test(threads lib/kerf/soft THREADED STRICT)
hook_quota_test(forks testlib/null PLAIN)

kerf_test(hook_footprints SOURCES footprint.c LIBS hook_footprint)
kerf_test(hook_marks SOURCES loans.c LIBS hook_loans)
add_dependencies(hook_tests hook_footprints hook_marks)
foreach(kind ptx cubin fatbin)
  kerf_cuda_image(hook_variables.${kind} SOURCE variables.cu FLAGS -${kind} -arch=sm_80
    GROUP hook_tests)
endforeach()

hook_program(hook_actor actor.c null_driver)
hook_program(hook_answers answers.c base)
hook_program(hook_lists lists.c soft_nvml)
hook_program(hook_seeker seeker.c)
kerf_cuda_program(hook_scenario SOURCE scenario.cu FOLDER testbin GROUP hook_tests ALSO_STATIC)

hook_library(hook_plugin plugin.c null_driver)
hook_library(hook_sealed_plugin plugin.c null_driver)
target_link_options(hook_sealed_plugin PRIVATE -Wl,-z,relro,-z,now)
target_link_options(hook_plugin PRIVATE -Wl,-z,lazy)
hook_library(hook_early_plugin early_plugin.c null_driver)
hook_library(hook_lazy_plugin early_plugin.c null_driver)
target_compile_definitions(hook_lazy_plugin PRIVATE WITH_UNDEFINED)
target_link_options(hook_lazy_plugin PRIVATE -Wl,-z,lazy)
set_target_properties(hook_early_plugin hook_lazy_plugin PROPERTIES SKIP_BUILD_RPATH ON)
hook_library(hook_unlinked_plugin early_plugin.c)
hook_library(hook_opener opener.c)
target_link_options(hook_opener PRIVATE -Wl,--enable-new-dtags,-rpath,${libraries})
hook_library(hook_tracer tracer.c)
hook_library(hook_layer layer.c)
hook_library(hook_sparse_driver sparse_driver.c)

# A stand-in runtime whose symbols have `version`, or none, and a library that is linked to it.
function(hook_runtime name version)
  hook_library(hook_runtime_${name} runtime.c null_driver)
  target_compile_definitions(hook_runtime_${name} PRIVATE RUNTIME_NAME="${name}")
  if(version)
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
    file(CONFIGURE OUTPUT ${script} CONTENT "${version} { cuda*; };\n")
    target_link_options(hook_runtime_${name} PRIVATE -Wl,--version-script=${script})
  endif()
  hook_library(hook_user_${name} runtime_user.c hook_runtime_${name})
endfunction()

hook_runtime(12 libcudart.so.12)
hook_runtime(13 libcudart.so.13)
hook_runtime(bundled12 libcudart.so.12)
hook_runtime(unversioned "")

kerf_pytest(test_interposition.py)
kerf_pytest(test_on_its_own.py STRICT)
kerf_pytest(test_monitors.py PLAIN STRICT)

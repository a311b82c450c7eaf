kerf_executable(cli_opener testbin tests SOURCES opener.c)

# Fixtures that no sanitizer can go into.
kerf_executable(cli_static testbin tests SOURCES nothing.c)
target_compile_options(cli_static PRIVATE -fno-sanitize=all)
target_link_options(cli_static PRIVATE -fno-sanitize=all -static)

kerf_cuda_program(without_ptx SOURCE one_kernel.cu FOLDER testbin ARCH arch=compute_80,code=sm_80)

kerf_test(cli_top_json SOURCES top_json.c LIBS top_view)

kerf_pytest(test_arguments.py)
kerf_pytest(test_run.py)
kerf_pytest(test_env.py)
kerf_pytest(test_doctor.py)
kerf_pytest(test_scripts.py PLAIN)
kerf_pytest(test_top.py)
kerf_pytest(test_metrics.py)

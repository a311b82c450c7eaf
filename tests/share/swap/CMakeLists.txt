# `make test-gpu` runs it too.
kerf_cuda_program(swap_job SOURCE job.cu FOLDER gpubin)
add_dependencies(benches program_swap_job)

kerf_test(swap_verdicts SOURCES verdicts.c LIBS swap_judge)
kerf_pytest(test_suspend.py STRICT)
kerf_pytest(test_storage.py)
kerf_pytest(test_turns.py)
kerf_pytest(test_random_moments.py THREADED)
kerf_pytest(test_served.py)

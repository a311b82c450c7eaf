kerf_bench(bench_hook_calls SOURCES calls.c LIBS null_driver)
kerf_cuda_program(bench_hook_runtime_launch SOURCE runtime_launch.cu FOLDER benchbin GROUP benches)

"""CUDA's rules for contexts, errors and the life of a process, on the software device."""

from conditions import plain_only
from harness import BUILD, RUNTIME, SOFT, run


def scenario(*words, **variables):
    env = {"LD_PRELOAD": RUNTIME / "libcudart.so.13", "LD_LIBRARY_PATH": SOFT} | variables
    return run(BUILD / "testbin/runtime_scenarios", *words, env=env, timeout=60)


def test_a_wild_pointer_is_sticky_in_every_thread_until_a_reset():
    scenario("wild_pointer")


def test_a_failed_assert_is_printed_and_sticky_until_a_reset():
    assert "value >= 0" in scenario("failed_assert").stderr


def test_the_primary_context_is_made_by_the_first_call_that_needs_it():
    scenario("lazy_context")


def test_calls_run_in_a_context_that_the_program_made():
    scenario("own_context")


def test_a_thread_goes_on_after_a_reset_by_another_thread_or_through_the_driver():
    scenario("reset_elsewhere")


def test_each_thread_has_its_device_and_each_device_its_variables():
    scenario("two_devices", KERF_SOFT_DEVICES=2)


def test_the_per_thread_default_stream_waits_for_no_other_stream():
    scenario("per_thread_stream")


def test_threads_that_start_at_once_share_one_context_and_one_binary():
    scenario("racing_start")


def test_a_library_that_is_closed_and_opened_again_starts_afresh():
    scenario("plugin", BUILD / "images/runtime_plugin.so")


def test_a_static_destructor_can_still_launch():
    assert scenario("late_destructor").stdout == "at exit: 102\n"


@plain_only  # a forked child reports its parent's threads as leaks
def test_the_exit_of_a_forked_child_leaves_the_parent_working():
    scenario("forked_child")


def test_driver_entry_points_follow_the_default_stream():
    scenario("entry_points")


def test_launches_of_nothing_or_of_too_much_are_refused():
    scenario("not_a_kernel")


def test_an_unsupported_call_names_itself_once():
    assert scenario("unsupported").stderr.count("cudaGraphicsUnregisterResource") == 1


def test_a_driver_that_cannot_be_loaded_gives_an_error_and_a_remedy(tmp_path):
    (tmp_path / "libcuda.so.1").touch()
    assert scenario("no_driver", LD_LIBRARY_PATH=tmp_path).stderr.count("kerf run") == 1

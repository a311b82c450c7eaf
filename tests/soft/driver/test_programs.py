"""Whole programs on the software device."""

import signal
import subprocess

import pytest

from harness import BUILD, KERF, environment, run
from sandbox import sandbox
from serving import Server, has_ended

LINKED = BUILD / "testbin/soft_linked"


def test_a_program_that_was_compiled_in_parts_runs():
    assert run(KERF, "run", "--device", "soft", "--", LINKED).stdout == "cudaSuccess 42\n"


def test_the_linker_takes_objects_and_archives_here_and_on_a_server(tmp_path):
    archive = tmp_path / "parts.a"
    run("ar", "rc", archive, f"{LINKED}_part.o")
    program = BUILD / "testbin/soft_link_files", f"{LINKED}_main.o", archive
    with Server() as server:
        for device in "soft", server.unix:
            assert run(KERF, "run", "--device", device, "--", *program).stdout == "42\n"


def test_too_few_addresses_are_reported_with_the_remedy():
    limited = ["sh", "-c", 'ulimit -v 8000000 && exec "$@"', "sh"]
    command = [*limited, KERF, "run", "--device", "soft", "--", LINKED]
    assert "KERF_SOFT_ARENA=0:16G" in run(*command, status=1).stderr
    assert run(*command, env={"KERF_SOFT_ARENA": "0:1G"}).stdout == "cudaSuccess 42\n"


def end_endless_kernel(how, *options):
    command = KERF, "run", *options, "--", BUILD / "testbin/soft_endless"
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as program:
        try:
            assert program.stdout.readline() == b"running\n"
            program.send_signal(how)
            assert program.wait(60) in (-how, 128 + how)
        finally:
            program.kill()


def test_a_kernel_that_never_ends_can_be_interrupted():
    end_endless_kernel(signal.SIGTERM, "--device", "soft")


@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_a_kernel_that_never_ends_goes_with_its_client(transport):
    with Server("--grace", "3") as server:
        key = ("--key", server.key) if transport == "tcp" else ()
        end_endless_kernel(signal.SIGKILL, "--device", getattr(server, transport), *key)
        [worker] = server.workers()
        assert has_ended(worker)


def test_the_strict_device_counts_the_moves_of_managed_memory():
    command = KERF, "run", "--device", "soft", "--", BUILD / "testbin/soft_moves"
    said = run(*command, env={"KERF_SOFT_STRICT": "1"}).stderr
    assert "24576 KiB of managed memory to the device, and 24576 KiB to the host" in said
    assert run(*command).stderr == ""


def test_a_full_state_folder_is_an_error():
    with sandbox() as box:
        box.run("mount", "-t", "tmpfs", "-o", "size=8k", "small", "/mnt")
        box.run("sh", "-c", "cat /dev/zero >/mnt/filler", status=1)
        command = KERF, "run", "--device", "soft", "--", LINKED
        said = box.run(*command, env={"KERF_SOFT_STATE": "/mnt"}, status=1).stderr
    assert "No space left on device; make room there" in said

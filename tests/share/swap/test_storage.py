"""Where swapped bytes go, and what happens where that fails."""

import fcntl
import os
import re
import resource
import signal
import stat
from pathlib import Path

import pytest

from conditions import lacks, plain_only
from harness import run
from serving import eventually
from swapping import MIB

DAMAGED = 214


def swap_files(device, job):
    """The job's descriptors of files in the swap folder."""
    descriptors = Path(f"/proc/{job.process.pid}/fd").iterdir()
    return [path for path in descriptors if path.readlink().is_relative_to(device.files)]


def mibs_on_disk(device, *jobs):
    return sum(file.stat().st_size for job in jobs for file in swap_files(device, job)) / MIB


def anonymous_mibs(job):
    status = Path(f"/proc/{job.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024


def test_a_tenant_fills_its_host_memory_and_then_a_private_file(device):
    jobs = [device.job("a", "plain 40", flags=["--host-memory", "30M"]) for _ in range(2)]
    device.kerf("suspend", "a")
    assert 50 <= mibs_on_disk(device, *jobs) <= 52
    assert list(device.files.iterdir()) == []
    for job in jobs:
        status = swap_files(device, job)[0].stat()
        assert (status.st_nlink, stat.S_IMODE(status.st_mode) & 0o077) == (0, 0)
    device.kerf("resume", "a")
    for job in jobs:
        job.do("check")
        assert swap_files(device, job) == []


@plain_only
def test_zeros_take_no_room_and_host_memory_is_given_back(device):
    job = device.job("a", "zeros 100", "plain 60")
    before = anonymous_mibs(job)
    device.kerf("suspend", "a")
    assert 55 < anonymous_mibs(job) - before < 70 and swap_files(device, job) == []
    device.kerf("resume", "a")
    job.do("check")
    assert anonymous_mibs(job) - before < 10


def assert_stays(device, job, cause):
    assert "host-memory and its disk are full" in device.kerf("suspend", "a", status=125).stderr
    assert "memory stays on device 0" in job.log() and cause in job.log()
    job.do("step", "check")
    assert device.mibs("a", "swapped") == 0 and swap_files(device, job) == []


def test_a_folder_that_is_missing_leaves_the_memory_on_the_device(device):
    job = device.job("a", "plain 100", flags=["--host-memory", "40M"])
    device.files.rmdir()
    assert_stays(device, job, "No such file")


def test_so_does_a_limit_on_the_size_of_files(device):
    job = device.job("a", "plain 100", flags=["--host-memory", "2M"])
    resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE, (50 * MIB, 50 * MIB))
    assert_stays(device, job, "File too large")


def test_so_does_a_full_disk(device):
    if run("unshare", "-Urm", "true", status=None).returncode:
        lacks("permission for namespaces")
    mounting = f'mount -t tmpfs -o size=50M none "{device.files}" && exec "$@"'
    isolation = ["-m"] if os.geteuid() == 0 else ["-Ucm", "--keep-caps"]
    through = ["unshare", *isolation, "sh", "-c", mounting, "sh"]
    job = device.job("a", "plain 100", flags=["--host-memory", "2M"], through=through)
    assert_stays(device, job, "No space left")


@pytest.mark.parametrize("harm", [lambda file: file.write(b"\xff"), lambda file: file.truncate()])
def test_damaged_bytes_are_found_and_every_later_call_fails(device, harm):
    job, sibling = (device.job("a", "plain 20", flags=["--host-memory", "2M"]) for _ in range(2))
    device.kerf("suspend", "a")
    with swap_files(device, job)[0].open("r+b") as file:
        file.seek(5 * MIB + 11)
        harm(file)
    device.kerf("resume", "a")
    assert [job.attempt("check"), job.attempt("plain 2")] == [DAMAGED, DAMAGED]
    assert "was damaged" in job.log()
    sibling.do("check")


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGSTOP])
def test_a_process_that_is_killed_or_stopped_in_a_move_blocks_nobody(device, sent):
    flags = ["--host-memory", "2M"]
    victim, sibling = (device.job("a", f"plain {mibs}", flags=flags) for mibs in (150, 10))
    device.kerf("set", "a", "--idle", "0.1")
    assert eventually(lambda: swap_files(device, victim), pause=0)
    victim.process.send_signal(sent)
    sibling.do("check")
    device.job("b", "plain 90", "check")
    assert list(device.files.iterdir()) == []
    if sent == signal.SIGSTOP:
        victim.process.send_signal(signal.SIGCONT)
        victim.do("check")


def test_a_newcomer_waits_for_the_slot_of_a_process_that_is_dying(device):
    job = device.job("a")
    (roster,) = device.folder.glob("kerf-*/a/roster")
    with roster.open("r+b") as dying:
        fcntl.lockf(dying, fcntl.LOCK_EX, 1, 0)
        job.send("plain 2")
        assert not job.has_answer(0.3)
    assert job.answer() == [0]


def test_a_tenant_that_has_ended_leaves_no_roster(device):
    device.job("a", "plain 2").finish()
    assert list(device.folder.glob("kerf-*/a")) == []


@pytest.mark.parametrize("harm", [lambda data: b"x" + data[1:], lambda data: data[:100]])
def test_a_damaged_roster_is_named(device, harm):
    device.job("a")
    (roster,) = device.folder.glob("kerf-*/a/roster")
    roster.write_bytes(harm(roster.read_bytes()))
    for words in ["suspend", "a"], ["run", "--tenant", "a", "true"]:
        assert f"{roster}: it is damaged" in device.kerf(*words, status=125).stderr

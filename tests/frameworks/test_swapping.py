"""Real programs whose memory comes and goes give the results that they give without that."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest

from harness import DEPS, KERF, environment, run
from serving import Server

HOME = DEPS / "frameworks"
TRAINING = HOME / "torch/bin/python", "-B", Path(__file__).with_name("torch_swapping.py")
ALLOCATORS = "expandable_segments:False", "expandable_segments:True", "backend:cudaMallocAsync"


def start(*command, env):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    return subprocess.Popen(list(map(str, command)), env=environment(env), bufsize=0, **pipes)


@pytest.mark.on("soft", "server")
def test_three_training_jobs_that_each_need_most_of_the_device_keep_their_losses(
    kerf_run, tmp_path
):
    env = {"KERF_SOFT_MEMORY": "400M", "KERF_SOFT_STATE": tmp_path, "KERF_STATE_DIR": tmp_path}
    alone = run(KERF, "run", "--device", "soft", *TRAINING, 1, 260, input="\n", timeout=900).stdout
    with contextlib.ExitStack() as stack:
        where, top = [["--device", "soft", "--swap"]] * 3, [KERF, "top", "--json"]
        if "soft" not in kerf_run:
            server = stack.enter_context(Server("--swap", env={"KERF_SOFT_MEMORY": "400M"}))
            where = [["--device", server.tcp, "--key", server.keygen(name)] for name in "abc"]
            top += ["--server", server.unix]
        jobs = [
            start(KERF, "run", *flags, *TRAINING, 1, 260, env=env | {"PYTORCH_ALLOC_CONF": kind})
            for flags, kind in zip(where, ALLOCATORS, strict=True)
        ]
        for job in jobs:
            stack.enter_context(job)
            stack.callback(job.kill)
        assert [job.stdout.readline() for job in jobs] == [b"ready\n"] * 3
        tenants = json.loads(run(*top, env=env).stdout)["tenants"]
        assert (
            sum(on["memory"]["swapped"] for each in tenants for on in each["devices"]) > 380 << 20
        )
        for job in jobs:
            job.stdin.close()
        assert ["ready\n" + job.stdout.read().decode() for job in jobs] == [alone] * 3


@pytest.mark.on("soft")
def test_llama_that_is_suspended_in_mid_answer_gives_the_same_text(kerf_run, tmp_path):
    env = {"KERF_STATE_DIR": tmp_path}
    program = HOME / "llama/bin/llama-completion", "-ngl", 99, "-m", HOME / "distilgpt2.gguf"
    program += "--no-warmup", "-p", "The capital", "--temp", 0, "-no-cnv", "-c", 256, "-n", 12
    with start(*kerf_run, "--swap", "--tenant", "llama", *program, env=env) as llama:
        llama.stdin.close()
        text = b""
        for words in 4, 6:
            while len(text.split()) < words and (more := llama.stdout.read(1)):
                text += more
            assert "0 B swapped" not in run(KERF, "suspend", "llama", env=env).stdout
            run(KERF, "resume", "llama", env=env)
        text += llama.stdout.read()
    assert text.decode() == run(*kerf_run, *program, input="", timeout=900).stdout

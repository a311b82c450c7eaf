"""PyTorch's own operator samples: a part, or all those of the cases that TEST_OPERATORS finds."""

import collections
import json
import os
import re
import sys
from pathlib import Path

import pytest

from harness import DEPS, run

PROGRAM = DEPS / "frameworks/torch/bin/python", "-B", Path(__file__).with_name("operator_cases.py")
# NVRTC takes seconds for each of these, so the usual part has only its simplest user.
COMPILED = r"special\.|.*gamma|i0|sinc|erfinv|erfc|jiterator_[^u]"
WIDE_PART = rf"^(?!{COMPILED})\S+ float32 (dense|magma)"
PART = [
    r"^(fft\.\w+n|linalg\.(cholesky|eig|inv|lstsq|lu|qr|svd)|\w*mm|sparse\.sampled_addmm) float32",
    r"^nn\.functional\.(batch_norm|conv\w+|ctc_loss|embedding_bag|grid_sample|linear) float32",
    r"^(abs|sum|masked\.sum|to_sparse) float32 (coo|csr|bsr)",
    r"^(fft\.fftn|linalg\.(eigh|solve|svd)|matmul|nn\.functional\.conv2d) complex64",
    r"^(addmm|cumsum|softmax|sort|nn\.functional\.(conv2d|layer_norm|scaled_dot\w+)) bfloat16",
    r"^(bitwise_\w+|div\.\w+|index_put|remainder|scatter_reduce\.\w+|topk|unique) int64",
]
# What PyTorch itself refuses on any GPU. Every other error fails the test.
REFUSALS = [
    r"Could not run '\S+' with arguments from the '\w*CUDA' backend",
    r"complex tensors with hermitian=\w+ flag are not supported",
]


def outcomes(kerf_run, pattern, most):
    """Goes on in a new process after a case that ended one, as one that hangs does too."""
    after = []
    while True:
        ended = run(*kerf_run, *PROGRAM, pattern, most, *after, status=None, timeout=None)
        lines = [json.loads(line) for line in ended.stdout.splitlines()]
        yield from (line for line in lines if line[1] not in ("begins", "ends"))
        # LAPACK ends a process with status 0 at a wrong argument.
        if lines and lines[-1][1] == "ends":
            assert ended.returncode == 0, ended.stderr
            return
        assert lines, ended.stderr
        after = [lines[-1][0]]
        yield after[0], "ends the process", ended.stderr[-2000:]


def selection(device):
    """A pattern and a number of samples. Most kernels try the engine alone, so they run locally."""
    if chosen := os.environ.get("TEST_OPERATORS"):
        return "" if chosen == "all" else chosen, sys.maxsize
    return "|".join(PART + [WIDE_PART] * (device != "server")), 2


def is_fault(case, outcome, detail):
    # Every such sample works there, so the comparison itself is at fault.
    if outcome == "the CPU raises":
        return case.endswith(("float32 dense", "float32 magma"))
    if outcome == "raises":
        return not any(re.search(refusal, detail) for refusal in REFUSALS)
    return outcome in ("wrong", "ends the process")


def test_pytorchs_operator_samples_match_the_cpu(kerf_run, request, capsys):
    pattern, most = selection(request.node.callspec.params["kerf_run"])
    found = list(outcomes(kerf_run, pattern, most))
    assert found, "no case has such a name"
    counts = collections.defaultdict(collections.Counter)
    for case, outcome, _ in found:
        _, dtype, form = case.split()
        counts[dtype, form if form in ("dense", "magma") else "sparse"][outcome] += 1
    with capsys.disabled():
        for group, counted in counts.items():
            print("\n", *group, dict(counted.most_common()), end="")

    faults = [": ".join(line) for line in found if is_fault(*line)]
    assert not faults, "\n".join(faults)
    total = sum(counts.values(), collections.Counter())
    assert most > 2 or total["matches"] >= max(200, 99 * total["raises"])


@pytest.mark.on("soft")
def test_the_comparison_finds_planted_faults(kerf_run):
    said = run(*kerf_run, *PROGRAM[:2], PROGRAM[2].with_name("operator_faults.py"), timeout=900)
    found = {name: outcomes for name, *outcomes in map(json.loads, said.stdout.splitlines())}
    assert len(found) == 11
    for name, (without, with_fault) in found.items():
        assert (without, with_fault in ("wrong", "raises")) == ("matches", True), name

"""Runs in PyTorch's own environment: its operator samples on the device against the CPU.

Arguments: a pattern of cases, the most samples of a case, and the case to go on after.
A case is named as in "linalg.inv float32 magma". Each line of output is a JSON list of a case, an
outcome and a detail, and the last has no case. The process ends early at a failed context, since
nothing can run after that.
"""

import ctypes
import faulthandler
import functools
import json
import math
import os
import re
import sys
import unittest
import warnings

import torch
from operator_rules import adjust, nothing, tolerance_of, view_of
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

SECONDS_FOR_A_CASE = 900
TYPES = "float32", "float64", "bfloat16", "float16", "complex64", "int64", "uint8", "bool"
LAYOUTS = {name: getattr(torch, f"sparse_{name}") for name in ("coo", "csr", "csc", "bsr", "bsc")}
SOLVERS = r"linalg\..*|cholesky.*|lu.*|.*svd.*|qr|geqrf|ormqr|pinverse|logdet|triangular_solve"
# Libraries print too, so the outcomes get the real stdout to themselves.
OUTCOMES = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


def report(*fields):
    print(json.dumps(fields), file=OUTCOMES, flush=True)


def cases():
    for dtype in TYPES:
        for op in op_db:
            if op.name == "broadcast_shapes":  # It has no tensors.
                continue
            if not all(op.supports_dtype(getattr(torch, dtype), on) for on in ("cpu", "cuda")):
                continue
            forms = ["dense"] + ["magma"] * bool(re.fullmatch(SOLVERS, op.name))
            forms += [name for name, layout in LAYOUTS.items() if op.supports_sparse_layout(layout)]
            for form in forms:
                yield f"{op.full_name} {dtype} {form}", op, getattr(torch, dtype), form


def samples(op, dtype, form):
    backward = dtype.is_floating_point or dtype.is_complex
    backward &= all(dtype in op.supported_backward_dtypes(on) for on in ("cpu", "cuda"))
    if form not in LAYOUTS:
        return list(op.sample_inputs("cpu", dtype, backward))
    try:
        return list(op.sample_inputs_sparse(LAYOUTS[form], "cpu", dtype, backward))
    except unittest.SkipTest:
        return []
    except NotImplementedError:
        return list(made_sparse(op.sample_inputs("cpu", dtype, backward), form))


def made_sparse(dense_samples, form):
    """Where PyTorch has no sparse samples, its dense ones serve with a sparse first operand."""
    layout = {"layout": LAYOUTS[form], "blocksize": (1, 1) if form in ("bsr", "bsc") else None}
    for sample in dense_samples:
        first = sample.input
        if torch.is_tensor(first) and (first.dim() == 2 or form == "coo"):
            sample.input = first.detach().to_sparse(**layout).requires_grad_(first.requires_grad)
            yield sample


def some(found, most):
    """The largest sample and others spread over the list, each with its place."""
    places = list(enumerate(found))
    if len(places) <= most:
        return places
    sizes = [sum(each.numel() for each in tensors(arguments(sample))) for sample in found]
    largest = places.pop(sizes.index(max(sizes)))
    stride = len(places) // (most - 1)
    return [largest, *places[stride // 2 :: stride][: most - 1]]


def arguments(sample):
    return sample.input, sample.args, sample.kwargs


def tensors(tree):
    return [each for each in tree_leaves(tree) if torch.is_tensor(each)]


def moved(value, device):
    """A copy that keeps a tensor's strides and offset, which `to` would drop."""
    if isinstance(value, str | torch.device) and str(value) == "cpu":
        return device
    if not torch.is_tensor(value):
        return value
    copy = value.detach()
    if copy.layout == torch.strided and not copy.is_conj() and not copy.is_neg():
        whole = copy.as_strided([copy.untyped_storage().nbytes() // copy.itemsize], [1], 0)
        copy = whole.to(device, copy=True).as_strided(
            copy.shape, copy.stride(), copy.storage_offset()
        )
    else:
        copy = copy.to(device, copy=True)
    return copy.detach().requires_grad_(value.requires_grad)


def widened(value):
    if not torch.is_tensor(value) or not (value.is_floating_point() or value.is_complex()):
        return value
    wide = value.detach().to(torch.complex128 if value.is_complex() else torch.float64)
    return wide.requires_grad_(value.requires_grad)


def dense(tensor):
    """Making a tensor dense would hide indices that are out of order, or there twice."""
    if tensor.layout == torch.sparse_coo:
        parts = tensor._indices(), tensor._values(), tensor.shape
        torch.sparse_coo_tensor(*parts, is_coalesced=tensor.is_coalesced(), check_invariants=True)
    elif tensor.layout != torch.strided:
        by_rows = tensor.layout in (torch.sparse_csr, torch.sparse_bsr)
        starts = tensor.crow_indices() if by_rows else tensor.ccol_indices()
        places = tensor.col_indices() if by_rows else tensor.row_indices()
        parts = starts.contiguous(), places.contiguous(), tensor.values(), tensor.shape
        torch.sparse_compressed_tensor(*parts, layout=tensor.layout, check_invariants=True)
    return tensor.to_dense()


def fetched(tree):
    return [
        dense(each.detach().cpu()) if torch.is_tensor(each) else each for each in tree_leaves(tree)
    ]


def spoil_free_memory():
    """A result that nothing writes must not find the right values left by an earlier run."""
    for segment in torch.cuda.memory_snapshot():
        for block in segment["blocks"]:
            if block["state"] == "inactive":
                start, size = ctypes.c_uint64(block["address"]), ctypes.c_size_t(block["size"])
                assert ctypes.CDLL("libcuda.so.1").cuMemsetD8_v2(start, 0x7B, size) == 0


def gradients(results, inputs):
    # Eighths are exact in every type, so all runs get the same weights.
    generator = torch.Generator().manual_seed(1)
    weights = [torch.randint(-8, 9, (2, *each.shape), generator=generator) / 8 for each in results]
    weights = [
        (torch.complex(*weight) if each.is_complex() else weight[0]).to(each)
        for weight, each in zip(weights, results, strict=True)
    ]
    return torch.autograd.grad(results, inputs, weights, allow_unused=True)


def evaluate(op, sample, change, device="cpu"):
    """Yields the results with the operands as it leaves them, and then any gradients."""
    first, others, named = operands = tree_map(change, arguments(sample))
    if op.name == "tensor_split":
        others = sample.args  # PyTorch takes these indices only on the CPU.
    inputs = [each for each in tensors(operands) if each.requires_grad]
    # The jiterator compiles for CUDA alone, and comes with a formula for the CPU.
    function = op.ref if op.name.startswith("jiterator") and first.is_cpu else op
    result = function(first, *others, **named)
    view = view_of(op.full_name)
    shown = view(result, sample) if view else result
    if not any(each.device.type == device for each in tensors((operands, result))):
        raise LookupError("no tensor is on the device")
    yield fetched((shown, [] if view is nothing else tensors(operands)))
    if inputs:
        shown = shown if view else sample.output_process_fn_grad(result)
        if results := [each.to_dense() for each in tensors(shown) if each.requires_grad]:
            yield fetched(gradients(results, inputs))


def slack_of(errors):
    """Where rounding takes the CPU far from the truth, the device may be about as far.

    The device's errors fall on other elements, so each gets the largest. But a few outliers, as
    from a huge element or a jump in the function, excuse only themselves.
    """
    errors = errors.abs().nan_to_num(0, 0)
    ranked = errors[errors > 0].sort().values
    few = min(len(ranked) // 4, math.isqrt(len(ranked)))
    usual = min(ranked[-1], 8 * ranked[-1 - few]) if few else 0
    return 4 * errors.clamp(min=usual)


def difference(name, got, wanted, exact):
    """Says how they differ, or nothing. `exact` gives the result in doubles, at some cost."""
    if not torch.is_tensor(wanted) or not torch.is_tensor(got):
        return (
            "" if type(got) is type(wanted) and repr(got) == repr(wanted) else f"{got} for {wanted}"
        )
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
        return f"{got.dtype} {got.shape} for {wanted.dtype} {wanted.shape}"
    tolerance = tolerance_of(name, wanted.dtype.to_real())
    got, wanted = widened(got), widened(wanted)
    off = ~torch.isclose(got, wanted, tolerance, tolerance, equal_nan=True)
    if off.any() and tolerance and (truth := exact()) is not None and truth.shape == got.shape:
        allowed = slack_of(wanted - truth) + tolerance * (1 + truth.abs().nan_to_num(0, 0))
        off &= ~((got - truth).abs() <= allowed)
    if not off.any():
        return ""
    return f"{off.sum()} of {off.numel()}: {got[off][:3].tolist()} for {wanted[off][:3].tolist()}"


def attempt(steps):
    """The values of the steps that worked, and the error that ended them."""
    done = []
    try:
        done.extend(steps)
    except Exception as error:
        return done, f"{type(error).__name__}: {error}".splitlines()[0][:200]
    return done, ""


def judge(op, sample):
    """Yields an outcome and its detail for the forward pass, and then for the backward one."""
    wanted, refusal = attempt(evaluate(op, sample, lambda each: moved(each, "cpu")))
    spoil_free_memory()
    on_device = evaluate(op, sample, lambda each: moved(each, "cuda"), "cuda")
    got, error = attempt(on_device) if wanted else ([], "")

    def exact(step, place):
        wide, _ = attempt(evaluate(op, sample, lambda each: widened(moved(each, "cpu"))))
        return wide[step][place] if step < len(wide) else None

    for step, values in enumerate(wanted):
        if step == len(got):
            yield "raises", error
            return
        found = [f"{len(got[step])} results for {len(values)}"] * (len(got[step]) != len(values))
        for place, pair in enumerate(zip(got[step], values, strict=False)):
            found.append(difference(op.name, *pair, functools.partial(exact, step, place)))
        good = "shape only" if view_of(op.full_name) is nothing else "matches"
        yield ("wrong", "; ".join(filter(None, found))) if any(found) else (good, "")
    if refusal:
        yield "the CPU raises", refusal


def main(pattern, most, after=None):
    faulthandler.enable()
    warnings.filterwarnings("ignore")
    torch.set_num_threads(1)
    todo = [case for case in cases() if re.search(pattern, case[0])]
    start = [case[0] for case in todo].index(after) + 1 if after else 0
    for name, op, dtype, form in todo[start:]:
        report(name, "begins", "")
        faulthandler.dump_traceback_later(SECONDS_FOR_A_CASE, exit=True)
        torch.backends.cuda.preferred_linalg_library("magma" if form == "magma" else "default")
        for place, sample in some(samples(op, dtype, form), int(most)):
            adjust(op.full_name, sample)
            for step, (outcome, detail) in zip(
                ("forward", "backward"), judge(op, sample), strict=False
            ):
                report(name, outcome, f"sample {place} {step}: {detail}")
            torch.cuda.synchronize()
    report("", "ends", "")


if __name__ == "__main__":
    # A GPU would otherwise be allowed ten bits in convolutions.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        main(*sys.argv[1:])

"""Runs in PyTorch's own environment: sparse operations against dense ones on the CPU."""

import itertools
import unittest
import warnings

import torch

warnings.filterwarnings("ignore")
FULL = torch.float32, torch.float64, torch.complex64, torch.complex128
HALVES = torch.float16, torch.bfloat16
LAYOUTS = {
    "coo": torch.Tensor.to_sparse,
    "csr": torch.Tensor.to_sparse_csr,
    "csc": torch.Tensor.to_sparse_csc,
    "bsr": lambda dense: dense.to_sparse_bsr(2),
}


def numbers(*shape, dtype, share=1.0):
    """Small integers, so that products are exact in every type."""
    real, imaginary = torch.randint(-3, 4, (2, *shape)) * (torch.rand(shape) < share)
    return (real + 1j * imaginary if dtype.is_complex else real).to(dtype)


def same(on_device, on_cpu, what):
    got = on_device.detach().cpu().to_dense()
    torch.testing.assert_close(got, on_cpu, rtol=1e-4, atol=1e-4, msg=lambda m: f"{what}: {m}")


def compare(function, *operands):
    """An operand with a layout's name is sparse on the device."""
    pairs = [each if isinstance(each, tuple) else (each, None) for each in operands]
    there = [LAYOUTS.get(layout, torch.clone)(dense).cuda() for dense, layout in pairs]
    what = function.__code__.co_firstlineno, pairs[0][0].dtype, [layout for _, layout in pairs]
    same(function(*there), function(*(dense for dense, _ in pairs)), what)


def products(dtype):
    a, s = numbers(6, 8, dtype=dtype, share=0.4), numbers(8, 4, dtype=dtype, share=0.4)
    b, c = numbers(8, 4, dtype=dtype), numbers(6, 4, dtype=dtype)
    for layout in LAYOUTS if dtype in FULL else ["csr"]:
        compare(lambda c, a, b: torch.addmm(c, a, b, beta=2, alpha=3), c, (a, layout), b)
        compare(lambda a, b: a @ b.T, (a, layout), b.T.contiguous())
    for layout in ["csr", "bsr"] if dtype in FULL else ["csr"]:
        compare(lambda c, a, b: torch.addmv(c, a, b, beta=2), c[:, 0], (a, layout), b[:, 0])
    for layout in "coo", "csr", "csc":
        compare(lambda a, s: a @ s, (a, layout), (s, layout))
    compare(lambda b, a: b.T @ a, c, (a, "csr"))
    if dtype in FULL:
        compare(lambda a, b: a.add(b, alpha=2), (a, "csr"), (a.flip(0), "csr"))
    if dtype in FULL[:2]:
        compare(lambda a, b: a.bmm(b), (a.view(2, 3, 8), "coo"), torch.stack([b, s]))


def sums_of_three_sparse_matrices(dtype):
    """On a GPU only a C with just the product's entries gives the sum, and no other an error."""
    a, b = numbers(6, 8, dtype=dtype, share=0.3), numbers(8, 4, dtype=dtype, share=0.3)
    exact = ((a != 0).float() @ (b != 0).float() > 0).to(dtype)
    assert 1 < exact.count_nonzero() < exact.numel()
    for layout in "csr", "csc":

        def check(c, layout=layout):
            compare(lambda *each: torch.addmm(*each, beta=2), (c, layout), (a, layout), (b, layout))

        check(exact * 3)
        check(exact + 2)
        for lacking in 1 - exact, exact * 0:
            with unittest.TestCase().assertRaisesRegex(RuntimeError, "cusparseSpGEMM"):
                check(lacking)


def solves(dtype):
    a = numbers(6, 6, dtype=dtype, share=0.5).fill_diagonal_(4)
    for layout, width, upper, turned, unit in itertools.product(
        ["csr", "bsr"], [1, 3], *[[False, True]] * 3
    ):

        def solve(b, a, flags=(upper, turned, unit)):
            return torch.triangular_solve(b, a, *flags).solution

        compare(solve, numbers(6, width, dtype=dtype), (a, layout))


def gradients(dtype):
    mask = numbers(6, 5, dtype=dtype, share=0.4)
    a, b = numbers(6, 8, dtype=dtype, share=0.4), numbers(8, 5, dtype=dtype, share=0.4)
    weights = numbers(6, 5, dtype=dtype)

    def backward(function, dense_function, layouts):
        here = [each.clone().requires_grad_() for each in (a, b)]
        there = [
            LAYOUTS.get(layout, torch.clone)(each).cuda().requires_grad_()
            for each, layout in zip((a, b), layouts, strict=True)
        ]
        got, wanted = function(*there), dense_function(*here)
        same(got, wanted.detach(), layouts)
        got.to_dense().backward(weights.cuda())
        wanted.backward(weights)
        for ours, theirs, layout in zip(there, here, layouts, strict=True):
            same(ours.grad, theirs.grad * (theirs != 0) if layout else theirs.grad, layouts)

    for layouts in ("coo", None), ("csr", None), ("coo", "coo"):
        backward(torch.sparse.mm, torch.mm, layouts)
    backward(
        lambda a, b: torch.sparse.sampled_addmm(mask.to_sparse_csr().cuda(), a, b, alpha=2, beta=3),
        lambda a, b: 2 * (a @ b) * (mask != 0) + 3 * mask,
        (None, None),
    )


def conversions():
    dense = numbers(6, 8, dtype=torch.float32, share=0.4)
    for layout, other in itertools.product(["coo", "csr", "csc"], LAYOUTS):
        same(LAYOUTS[other](LAYOUTS[layout](dense.cuda())), dense, (layout, other))


torch.manual_seed(1)
for kind in FULL + HALVES:
    products(kind)
for kind in FULL:
    solves(kind)
for kind in torch.float32, torch.complex128:
    gradients(kind)
    sums_of_three_sparse_matrices(kind)
conversions()
print("ok")

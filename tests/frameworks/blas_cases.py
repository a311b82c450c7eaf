"""PyTorch's uses of cuBLAS against the CPU. Runs in PyTorch's own environment."""

import sys

import torch
from torch import linalg


def same(function, *inputs, tolerance=1e-4):
    found = function(*(each.cuda() for each in inputs))
    torch.testing.assert_close(
        found, function(*inputs), rtol=tolerance, atol=tolerance, check_device=False
    )


def products():
    for kind in torch.float32, torch.complex128:
        a, b = torch.randn(3, 9, 7, dtype=kind), torch.randn(3, 7, 5, dtype=kind)
        same(lambda a, b: a[0].conj() @ b[0], a, b)
        same(lambda a, b: torch.bmm(b.mH, a.mT), a, b)
        same(lambda a, b: a[0] @ b[0, :, 0], a, b)
        same(lambda a, b: (a[0, 0].dot(b[0, :, 1]), torch.vdot(a[0, 0], b[0, :, 1])), a, b)
    x, weight, bias = torch.randn(24, 32), torch.randn(32, 16), torch.randn(16)
    for kind, tolerance in (torch.float32, 1e-3), (torch.float16, 1e-2), (torch.bfloat16, 1e-1):
        inputs = bias.to(kind), x.to(kind), weight.to(kind)
        same(torch.addmm, *inputs, tolerance=tolerance)
        same(
            lambda *all: torch._addmm_activation(*all, use_gelu=True), *inputs, tolerance=tolerance
        )
    a, b = (torch.randint(-128, 128, (32, 2048), dtype=torch.int8) for _ in range(2))
    same(lambda a, b: torch._int_mm(a, b.T), a, b, tolerance=0)


def in_tiles(scales):
    """Pads a matrix of block scales, and lays it out as cuBLASLt wants it."""
    tile = torch.zeros(128, 4, dtype=torch.uint8)
    tile[: scales.shape[0], : scales.shape[1]] = scales.view(torch.uint8)
    return tile.view(4, 32, 4).transpose(0, 1).flatten().view(scales.dtype).cuda()


def scaled_products():
    def multiply(a, b, *scales, **options):
        return torch._scaled_mm(a.cuda(), b.cuda().T, *scales, **options).cpu().float()

    a, b = torch.randn(48, 64).to(torch.float8_e4m3fn), torch.randn(80, 64).to(torch.float8_e4m3fn)
    scales = torch.tensor(0.5).cuda(), torch.tensor(3.0).cuda()
    bias = torch.randn(80).bfloat16()
    found = multiply(a, b, *scales, bias=bias.cuda(), out_dtype=torch.bfloat16)
    torch.testing.assert_close(found, 1.5 * a.float() @ b.float().T + bias, rtol=1e-2, atol=1e-2)

    powers = [2.0 ** torch.randint(-3, 4, (len(each), 2)) for each in (a, b)]
    tiles = [in_tiles(each.to(torch.float8_e8m0fnu)) for each in powers]
    wide = [m.float() * s.repeat_interleave(32, 1) for m, s in zip((a, b), powers, strict=True)]
    found = multiply(a, b, *tiles, out_dtype=torch.float32)
    torch.testing.assert_close(found, wide[0] @ wide[1].T, rtol=1e-3, atol=1e-2)

    values = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    values = torch.cat([values, -values])
    codes = torch.randint(16, (2, 48, 64), dtype=torch.uint8)
    factors = torch.randint(1, 8, (2, 48, 4)) / 4
    packed = (codes[..., ::2] | codes[..., 1::2] << 4).view(torch.float4_e2m1fn_x2)
    wide = values[codes.long()] * factors.repeat_interleave(16, 2)
    tiles = [in_tiles(each.to(torch.float8_e4m3fn)) for each in factors]
    found = multiply(*packed, *tiles, out_dtype=torch.float32)
    torch.testing.assert_close(found, wide[0] @ wide[1].T)


def batched_solvers():
    """PyTorch gives batches of small matrices to cuBLAS."""
    for kind in torch.float64, torch.complex64:
        a, b = (
            torch.randn(20, 6, 6, dtype=kind) + 4 * torch.eye(6),
            torch.randn(20, 6, 2, dtype=kind),
        )
        same(lambda a: tuple(linalg.lu_factor(a)), a)
        same(linalg.solve, a, b, tolerance=1e-3)
        same(lambda a, b: linalg.solve_triangular(a, b, upper=True), a, b)
        same(lambda a: tuple(torch.geqrf(a)), a)
        same(lambda a, b: linalg.lstsq(a[..., :4], b, driver="gels").solution, a, b)


def magma():
    """It calls cuBLAS between kernels of its own, and ignores every status."""
    torch.backends.cuda.preferred_linalg_library("magma")
    for kind in torch.float32, torch.complex128:
        for shape in (40, 40), (3, 6, 6):
            a = torch.randn(shape, dtype=kind) + 10 * torch.eye(shape[-1])
            same(lambda a: tuple(linalg.lu_factor(a)), a)
            same(lambda a: linalg.solve(a, a.mT), a)
            same(lambda a: linalg.cholesky(a @ a.mH), a)
            same(lambda a: linalg.qr(a, mode="r").R, a)
            same(lambda a: linalg.eigvalsh(a + a.mH), a)


torch.manual_seed(1)
for name in sys.argv[1:]:
    globals()[name]()
    print("ok", name)

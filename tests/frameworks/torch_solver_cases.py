"""FFTs and linear algebra against the CPU, forward and backward. Each argument names a case."""

import sys

import torch
from torch import fft, linalg


def results(function, inputs, device):
    leaves = [each.to(device, copy=True).requires_grad_() for each in inputs]
    outputs = function(*leaves)
    outputs = [outputs] if torch.is_tensor(outputs) else list(outputs)
    if sources := [each for each in outputs if each.requires_grad]:
        torch.manual_seed(2)
        seeds = [torch.randn(each.shape, dtype=each.dtype).to(device) for each in sources]
        outputs += torch.autograd.grad(sources, leaves, seeds)
    return [each.detach().cpu() for each in outputs]


def compare(functions, *inputs):
    tolerance = 1e-3 if inputs[0].dtype in (torch.float32, torch.complex64) else 1e-9
    for function in functions:
        where = f"line {function.__code__.co_firstlineno}, {inputs[0].dtype} {inputs[0].shape}"
        torch.testing.assert_close(
            results(function, inputs, "cuda"),
            results(function, inputs, "cpu"),
            rtol=tolerance,
            atol=tolerance,
            msg=lambda text, where=where: f"{where}: {text}",
        )


def window(x):
    return torch.hann_window(400, dtype=x.dtype, device=x.device)


def transforms():
    of_any = (
        lambda x: fft.fft(x),
        lambda x: fft.ifft(x, n=211, dim=0, norm="ortho"),
        lambda x: fft.fftn(x[:, ::2].transpose(0, 3)),
        lambda x: fft.irfft2(x, s=(6, 9)),
        lambda x: fft.hfft(x),
    )
    of_real = (lambda x: fft.rfft(x), lambda x: fft.rfftn(x, dim=(3, 0, 1)))
    for dtype in torch.float32, torch.complex128:
        compare(
            of_any + (() if dtype.is_complex else of_real), torch.randn(3, 4, 5, 14, dtype=dtype)
        )
    of_sound = (
        lambda x: torch.stft(x, 400, 160, window=window(x), return_complex=True),
        lambda x: torch.istft(torch.stft(x, 400, return_complex=True), 400, window=window(x)),
        lambda x: fft.irfft(fft.rfft(x, n=10007)),
    )
    compare(of_sound, torch.randn(2, 1600))
    x = torch.randn(4, 64).half()
    spectrum = torch.view_as_real(fft.rfft(x.cuda())).cpu().float()
    torch.testing.assert_close(spectrum, torch.view_as_real(fft.rfft(x.float())), rtol=0, atol=0.02)


def product(left, values, right):
    """Vectors are fixed only up to their phases, which this takes out."""
    return values, (left * values.unsqueeze(-2) ** 2) @ right


def eigh(a):
    values, vectors = linalg.eigh(a + a.mH)
    return product(vectors, values, vectors.mH)


def eig(a):
    values, vectors = linalg.eig(a)
    return product(vectors, values, linalg.inv(vectors))[1]


def positive(a):
    return a @ a.mH + torch.eye(a.shape[-1], device=a.device)


def svd(driver):
    return lambda a: product(*linalg.svd(a, False, driver=driver if a.is_cuda else None))


def ldl(a, b):
    return linalg.ldl_solve(*linalg.ldl_factor((a + a.mT).detach()), b.detach())


def factorisations():
    of_square = (
        eigh,
        eig,
        lambda a: linalg.cholesky(positive(a)),
        lambda a: torch.cholesky_inverse(linalg.cholesky(positive(a), upper=True), upper=True),
        lambda a: linalg.inv(a),
        lambda a: linalg.slogdet(a).logabsdet,
        lambda a: linalg.eigvalsh(a + a.mH),
    )
    of_system = (
        ldl,
        lambda a, b: linalg.solve(a, b),
        lambda a, b: torch.cholesky_solve(b, linalg.cholesky(positive(a))),
    )
    of_tall = (
        svd(None),
        svd("gesvd"),
        svd("gesvda"),
        lambda a: linalg.pinv(a.mT),
        lambda a: linalg.svdvals(a),
        lambda a: linalg.qr(a),
        lambda a: linalg.lu(a),
        lambda a: linalg.lstsq(a, a.flip(-2), driver="gels").solution,
    )
    # PyTorch chooses among cuSOLVER, cuBLAS and MAGMA by the size and the batch.
    for dtype, batch, n in (
        (torch.float32, (), 5),
        (torch.float64, (3,), 6),
        (torch.complex64, (2,), 4),
        (torch.complex128, (), 34),
    ):
        square = torch.randn(*batch, n, n, dtype=dtype) + 2 * torch.eye(n)
        compare(of_square, square)
        compare(of_system, square, torch.randn(*batch, n, 2, dtype=dtype))
        compare(of_tall, torch.randn(*batch, n + 3, n, dtype=dtype))

    weight = torch.nn.init.orthogonal_(torch.empty(12, 20, device="cuda")).cpu()
    torch.testing.assert_close(weight @ weight.T, torch.eye(12))
    assert linalg.cholesky_ex(-torch.eye(3, device="cuda")).info.item() == 1
    assert linalg.lu_factor_ex(torch.ones(3, 3, device="cuda")).info.item() == 2


if __name__ == "__main__":
    for name in sys.argv[1:]:
        torch.manual_seed(1)
        globals()[name]()
        print("ok", name, flush=True)

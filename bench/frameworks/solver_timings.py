"""Runs in PyTorch's own environment, and prints a line of JSON for each call that it times."""

import json
import time
from collections.abc import Callable

import torch
from torch import fft, linalg

ROUNDS = 5
# Both sides' threads spin for a while after their work, which would slow the other side.
REST_SECONDS = 0.3

Call = Callable[[torch.Tensor], object]


def seconds(call: Call, data: torch.Tensor) -> float:
    time.sleep(REST_SECONDS)
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        call(data)
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    square = torch.randn(2048, 2048)
    positive = square @ square.T + 2048 * torch.eye(2048)
    cases: list[tuple[str, Call, torch.Tensor]] = [
        ("fft of 2^22", fft.fft, torch.randn(1 << 22, dtype=torch.complex64)),
        ("fft of 4096 lines of 1024", fft.fft, torch.randn(4096, 1024, dtype=torch.complex64)),
        ("fft of the prime 1000003", fft.fft, torch.randn(1000003, dtype=torch.complex64)),
        ("fft2 of 1500 x 1500, double", fft.fft2, torch.randn(1500, 1500, dtype=torch.complex128)),
        ("rfft2 of 2048 x 2048", fft.rfft2, square),
        ("lu_factor of 2048", linalg.lu_factor, square),
        # PyTorch need not transpose this one first, which it does with a kernel of its own.
        ("lu_factor of 2048, by columns", linalg.lu_factor, square.T),
        ("cholesky of 2048", linalg.cholesky, positive),
        ("qr of 2048", linalg.qr, square),
        ("eigh of 1024", linalg.eigh, positive[:1024, :1024].clone()),
        ("svd of 1024", linalg.svd, square[:1024, :1024].clone()),
    ]
    for name, call, data in cases:
        print(json.dumps([name, seconds(call, data), seconds(call, data.cuda())]), flush=True)


if __name__ == "__main__":
    main()

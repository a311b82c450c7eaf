"""Runs in PyTorch's own environment. Prints each layer's seconds on the CPU and the device."""

import importlib
import json
import time
from typing import Any

# The linters' environment has no PyTorch.
torch: Any = importlib.import_module("torch")
ROUNDS = 5
# The channels in and out, the filter's size, the stride, the picture's size, and the layout.
LAYERS = {
    "3 by 3, 128 channels, 56 pixels": (128, 128, 3, 1, 56, "contiguous_format"),
    "the same, channels last": (128, 128, 3, 1, 56, "channels_last"),
    "7 by 7, 3 to 64 channels, 224 pixels": (3, 64, 7, 2, 224, "contiguous_format"),
    "1 by 1, 1024 to 256 channels, 14 pixels": (1024, 256, 1, 1, 14, "contiguous_format"),
}


def once(x: Any, w: Any, stride: int) -> float:
    """Forward, and back to the input and the filter."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    y = torch.nn.functional.conv2d(x, w, stride=stride, padding=w.shape[-1] // 2)
    torch.autograd.grad(y, (x, w), y)
    torch.cuda.synchronize()
    return time.perf_counter() - start


def measure(
    inputs: int, outputs: int, size: int, stride: int, pixels: int, layout: str
) -> list[float]:
    shapes = (8, inputs, pixels, pixels), (outputs, inputs, size, size)
    tensors = [torch.randn(shape).to(memory_format=getattr(torch, layout)) for shape in shapes]
    best = []
    for device in "cpu", "cuda":
        x, w = (each.detach().to(device).requires_grad_() for each in tensors)
        best.append(min(once(x, w, stride) for _ in range(ROUNDS)))
    return best


if __name__ == "__main__":
    print(json.dumps({name: measure(*layer) for name, layer in LAYERS.items()}))

"""Runs in PyTorch's own environment: a child process changes its parent's tensor in place."""

import torch
import torch.multiprocessing


def double(given, returned):
    tensor = given.get()
    tensor *= 2
    returned.put(tensor.sum().item())


def share():
    context = torch.multiprocessing.get_context("spawn")
    given, returned = context.Queue(), context.Queue()
    child = context.Process(target=double, args=(given, returned))
    child.start()
    tensor = torch.arange(1000, device="cuda")
    given.put(tensor)
    assert returned.get(timeout=300) == 999_000
    child.join()
    assert child.exitcode == 0
    assert torch.equal(tensor.cpu(), 2 * torch.arange(1000))


if __name__ == "__main__":
    share()
    print("ok")

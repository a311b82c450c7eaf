"""Runs in PyTorch's environment, as two ranks. Each argument names a case, which checks itself."""

import copy
import os
import sys
import tempfile

import torch
import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.nn.parallel import DistributedDataParallel


def same(found, expected):
    torch.testing.assert_close(found.cpu(), torch.as_tensor(expected), rtol=1e-4, atol=1e-5)


def collectives(rank):
    def mine(kind=torch.float32):
        return torch.tensor([1, 2], dtype=kind, device="cuda") + 2 * rank

    for kind in torch.bfloat16, torch.int64:
        dist.all_reduce(total := mine(kind))
        assert total.tolist() == [4, 6]
    dist.all_reduce(total := mine(), dist._make_nccl_premul_sum(rank + 1.0))
    same(total, [7.0, 10])
    dist.all_to_all_single(swapped := mine(), mine())
    same(swapped, [1.0 + rank, 3 + rank])
    out, back = mine(), mine()
    pair = [dist.P2POp(dist.isend, out, 1 - rank), dist.P2POp(dist.irecv, back, 1 - rank)]
    for work in dist.batch_isend_irecv(pair):
        work.wait()
    same(back, [3.0 - 2 * rank, 4 - 2 * rank])
    dist.all_gather_object(names := [None, None], "x" * rank, dist.new_group([0, 1]))
    assert names == ["", "x"]

    graph, total = torch.cuda.CUDAGraph(), mine()
    with torch.cuda.graph(graph):
        dist.all_reduce(total)
    for _ in range(3):
        graph.replay()
    same(total, [16.0, 24])


def train(network, inputs, targets):
    optimiser = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9)
    for _ in range(4):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(network(inputs), targets).backward()
        optimiser.step()


def matches_one_process(rank, wrap):
    """Each rank trains on half of the batch, and the CPU on all of it."""
    torch.manual_seed(1)
    network = torch.nn.Sequential(torch.nn.Linear(9, 15), torch.nn.Tanh(), torch.nn.Linear(15, 3))
    inputs, targets = torch.randn(16, 9), torch.randn(16, 3)
    wrapped = wrap(copy.deepcopy(network).cuda())
    train(wrapped, inputs[rank::2].cuda(), targets[rank::2].cuda())
    train(network, inputs, targets)
    with torch.no_grad():
        outputs = wrapped(inputs.cuda())
        same(outputs, network(inputs))
    dist.all_gather_object(both := [None, None], outputs.tolist())
    assert both[0] == both[1]


def ddp(rank):
    matches_one_process(rank, DistributedDataParallel)


def fsdp(rank):
    matches_one_process(rank, FullyShardedDataParallel)


def fsdp2(rank):
    def shard(network):
        fully_shard(network[0])
        return fully_shard(network)

    matches_one_process(rank, shard)


def be_rank(rank, folder):
    torch.cuda.set_device(rank)
    device = torch.device("cuda", rank)
    dist.init_process_group(
        "nccl", f"file://{folder}/store", rank=rank, world_size=2, device_id=device
    )
    for name in sys.argv[1:]:
        globals()[name](rank)
        dist.barrier()
        if rank == 0:
            print("ok", name, flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["NCCL_SOCKET_IFNAME"] = "=lo"
    with tempfile.TemporaryDirectory() as meeting_place:
        # Forked, so that PyTorch is imported once.
        torch.multiprocessing.start_processes(be_rank, (meeting_place,), 2, start_method="fork")

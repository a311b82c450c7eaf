"""Runs in PyTorch's own environment: plants faults on the device for the comparison to find."""

import copy

import torch
from operator_cases import judge, op_db, report
from torch.testing._internal.opinfo.core import SampleInput

TIES = torch.tensor([3, 1, 3, 2, 1, 3])
WIDE = torch.arange(6.0).reshape(2, 3).cos()
SQUARE = torch.tensor([[2.0, 1.0], [1.0, 3.0]])
TURNS = torch.block_diag(*(torch.tensor([[x, -x], [x, x]]) for x in (1.0, 2.0)))
STATISTICS = torch.zeros(3), torch.ones(3)


def never_writes(op, x):
    return torch.empty_like(x)


def one_element_off(op, x):
    return op(x) + (x == 1)


def index_off(op, *operands):
    result = op(*operands)
    return type(result)((result.values, result.indices * 0 + 3))


def spare_vector_lost(op, x):
    u, s, vh = op(x)
    vh[-1] = 0
    return u, s, vh


def vectors_too_long(op, x):
    values, vectors = op(x)
    return values, 2 * vectors


def parts_mixed_up(op, x):
    values = op(x)
    return torch.complex(3 - values.real, values.imag)


def statistics_not_kept(op, x, *statistics, training):
    return op(x, *map(torch.clone, statistics), training=training)


def entries_out_of_order(op, x):
    good = op(x)
    parts = good.indices().flip(1), good.values().flip(0), good.shape
    return torch.sparse_coo_tensor(*parts, is_coalesced=True, check_invariants=False)


def stays_on_the_cpu(op, *operands, device):
    return op(*operands)


FAULTS = [
    ("neg", never_writes, SampleInput(WIDE)),
    ("exp", one_element_off, SampleInput(torch.tensor([*range(9), 80.0]))),
    ("topk", index_off, SampleInput(TIES, 2)),
    ("mode", index_off, SampleInput(TIES)),
    ("linalg.svd", spare_vector_lost, SampleInput(WIDE)),
    ("linalg.eigh", vectors_too_long, SampleInput(SQUARE)),
    ("linalg.eig", vectors_too_long, SampleInput(SQUARE)),
    ("linalg.eigvals", parts_mixed_up, SampleInput(TURNS)),
    (
        "nn.functional.batch_norm",
        statistics_not_kept,
        SampleInput(WIDE, *STATISTICS, training=True),
    ),
    ("to_sparse", entries_out_of_order, SampleInput(WIDE)),
    ("arange", stays_on_the_cpu, SampleInput(3, device="cpu")),
]


def with_fault(op, fault):
    def function(first, *others, **named):
        if first.is_cuda if torch.is_tensor(first) else named["device"] == "cuda":
            return fault(op, first, *others, **named)
        return op(first, *others, **named)

    faulty = copy.copy(op)
    faulty.op = function
    return faulty


for name, fault, sample in FAULTS:
    op = next(op for op in op_db if op.full_name == name)
    outcomes = (next(judge(each, sample))[0] for each in (op, with_fault(op, fault)))
    report(f"{name} {fault.__name__}", *outcomes)

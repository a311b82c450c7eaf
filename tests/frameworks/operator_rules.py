"""What two devices need not agree on in PyTorch's operator samples, and what is compared then."""

import re

import torch

TOLERANCES = {torch.bfloat16: 2e-2, torch.float16: 3e-3, torch.float32: 1e-4, torch.float64: 1e-7}


def tolerance_of(name, dtype):
    # CUDA's fused attention takes its gradients from an output that it has rounded to 16 bits.
    rounds_twice = name.endswith("scaled_dot_product_attention") and dtype.itemsize == 2
    return TOLERANCES.get(dtype, 0) * (4 if rounds_twice else 1)


def nothing(result, sample):
    """Only shapes and types are left."""
    if isinstance(result, torch.Tensor):
        return result.new_zeros(result.shape)
    return [nothing(each, sample) for each in result]


def overlaps(vectors):
    """The identity for orthonormal columns, which no product with the other factors shows."""
    return (vectors.mH @ vectors).detach()


def product(u, s, vh):
    k = s.shape[-1]
    return s, u[..., :k] * s.unsqueeze(-2) @ vh[..., :k, :], overlaps(u), overlaps(vh.mH)


def eigen(result, sample):
    values, vectors = result
    matrix = vectors * values.unsqueeze(-2) @ vectors.inverse()
    lengths = overlaps(vectors).diagonal(0, -2, -1) if values.is_complex() else overlaps(vectors)
    return spectrum(values, sample), matrix, lengths


def spectrum(values, sample):
    if not values.is_complex():
        return values
    # The third tells which real part goes with which imaginary one.
    return [each.sort().values for each in (values.real, values.imag, values.real + values.imag)]


def statistics(result, sample):
    return [each.to(result[0].dtype) for each in result[:3]]


def batch_norm(result, sample):
    training = sample.args[-3]
    return statistics(result, sample) if training else result[0]


def has_ties(sample):
    return sample.input.unique().numel() < sample.input.numel()


def dimension(sample, place):
    return sample.args[place] if len(sample.args) > place else sample.kwargs.get("dim", -1)


def chosen(result, sample, dim):
    """The indices, in so far as they are not free: whether each leads to its value, and once."""
    rows = sample.input.detach()
    values, indices = (each.detach().cpu() for each in result)
    if indices.dim() < rows.dim():
        values, indices = values.unsqueeze(dim), indices.unsqueeze(dim)
    return rows.gather(dim, indices) == values, indices.sort(dim).values.diff(dim=dim) != 0


def untied(dim_place):
    def view(result, sample):
        if not has_ties(sample):
            return result
        if torch.is_tensor(result):
            return result.detach()
        return result[0].detach(), chosen(result, sample, dimension(sample, dim_place))

    return view


def frequency(result, sample):
    if not has_ties(sample):
        return result
    dim = dimension(sample, 0)
    rows = sample.input.movedim(dim, -1)
    counts = (rows == result.values.cpu().reshape(*rows.shape[:-1], 1)).sum(-1)
    return counts, chosen(result, sample, dim)


# A pattern of names, and what to make of a result.
VIEWS = {
    # Memory that nothing has written.
    r"(new_)?empty(_like|_strided|_permuted)?|resize_|resize_as_": nothing,
    # The devices have different generators.
    r"bernoulli|cauchy|exponential|geometric|log_normal|multinomial|normal.*|uniform": nothing,
    r"rand(n|int)?(_like)?|(svd|pca)_lowrank": nothing,
    r"nn.functional.(dropout.*|alpha_dropout|.*dropout.with_train|rrelu)": nothing,
    # Vectors have any sign or phase, and a general matrix's eigenvalues any order.
    r"linalg.svd": lambda result, sample: product(*result),
    r"svd": lambda result, sample: product(result.U, result.S, result.V.mH),
    r"linalg.eigh?": eigen,
    r"linalg.eigvals": spectrum,
    # Any of several equal elements may be chosen, and gets the gradient.
    r"topk|kthvalue": untied(1),
    r"msort|(nan)?median": untied(0),
    # So may any of several values that are equally frequent.
    r"mode": frequency,
    # CUDA keeps the statistics of halves as floats.
    r"native_layer_norm|_batch_norm_with_update": statistics,
    # Outside training, the CPU returns empty statistics and CUDA the running ones.
    r"native_batch_norm|_native_batch_norm_legit": batch_norm,
}


def view_of(name):
    found = (view for pattern, view in VIEWS.items() if re.fullmatch(pattern, name))
    return next(found, None)


def adjust(name, sample):
    """Takes chance out of some operators, and asks for CUDA's only kind of least squares."""
    if name in ("sort", "argsort") and has_ties(sample):
        sample.kwargs.update(zip(("dim", "descending"), sample.args, strict=False), stable=True)
        sample.args = ()
    if "fractional_max_pool" in name and sample.kwargs.get("_random_samples") is None:
        shape = *sample.input.shape[:2], int(name[-2])
        sample.kwargs["_random_samples"] = torch.rand(shape).to(sample.input.dtype)
    # Some of these samples name no device, or CUDA, and both runs would take the same one.
    if re.match(r"arange|(lin|log)space|randint$", name):
        sample.kwargs["device"] = "cpu"
    if name.startswith("linalg.lstsq"):
        sample.kwargs["driver"] = "gels"
    if name == "nn.functional.scaled_dot_product_attention":
        sample.kwargs["dropout_p"] = 0.0
    if name == "nn.functional.multi_head_attention_forward":
        sample.args = *sample.args[:9], 0.0, *sample.args[10:]

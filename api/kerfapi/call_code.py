"""The C code of each call: send_NAME for the client, and serve_NAME for the worker."""

from collections.abc import Iterator

from kerfapi.call_model import FLAGS, Argument, Call, Field, Form, Type

_HANDLE_ROLES = ("opt", "end", "retain")


def _transfer(kind: Type, place: str, roles: dict[str, str]) -> str:
    """The expression that moves the value at the address `place`, either way."""
    if "span" in roles:
        return f"codec_span(codec, {place}, 0, {roles['span']})"
    if kind.form is Form.HANDLE:
        how = " | ".join(f"HANDLE_{role.upper()}" for role in _HANDLE_ROLES if role in roles)
        return f"codec_handle(codec, KIND_{kind.name}, (void *){place}, {how or 0})"
    if kind.form is Form.DEVICE:
        return f"codec_device(codec, (CUdevice *){place}, {'opt' in roles:d})"
    if kind.form is Form.NUMBER:
        return f"codec_bytes(codec, (void *){place}, sizeof({kind.c}))"
    selector = f", {roles['by']}" if "by" in roles else ""
    return f"codec_{kind.name}(codec, ({kind.c} *){place}{selector})"


def _items(kind: Type, items: str, count: str) -> str:
    if kind.form is Form.NUMBER:
        return f"if ({count}) codec_bytes(codec, (void *){items}, {count} * sizeof({kind.c}));"
    item = _transfer(kind, f"&{items}[i]", {})
    return f"for (size_t i = 0; i < {count} && !codec->result; i++) {item};"


def structure_head(kind: Type) -> str:
    return f"void codec_{kind.name}(struct codec *codec, {kind.c} *value)"


def structure(kind: Type, fields: list[Field]) -> Iterator[str]:
    yield f"{structure_head(kind)}\n{{"
    if all(member.type.form is Form.NUMBER for member in fields):
        # With no padding and no member left out, it lies in memory as it does on the wire.
        size = " + ".join(f"sizeof value->{member.path}" for member in fields)
        yield f"    if (sizeof *value == {size}) {{ CODEC_VALUE(codec, *value); return; }}"
    for member in fields:
        if member.count:
            yield f"    {_items(member.type, f'value->{member.path}', str(member.count))}"
        else:
            roles = {"opt": ""} if member.type.form is Form.HANDLE else {}
            yield f"    {_transfer(member.type, f'&value->{member.path}', roles)};"
    yield "}"


def _move(call: Call, argument: Argument, end: str) -> str:
    """The statement that moves one argument. `end` is the call or the job."""
    name, roles = argument.name, argument.roles
    if "list" in roles:
        return _items(argument.type, name, f"{name}_count")
    if "free" in roles:
        return f"{end}_free(&{end}, &{name}, MEMORY_{roles['free'] or 'DEVICE'});"
    if "bulk" in roles and end == "call":
        return f"call_bulk(&call, {name});"
    if argument.pointer:
        # For a pointer, `opt` is about the pointer and not about what it points to.
        return _transfer(argument.type, name, {k: v for k, v in roles.items() if k != "opt"}) + ";"
    expression = _transfer(argument.type, f"&{name}", roles)
    if call.words.get("in") == name:
        return f"codec->parent = {expression};"
    if call.words.get("beside") == name:
        return f"codec->parent = {end}_parent_of({expression});"
    return expression + ";"


def _effects(call: Call, end: str) -> Iterator[str]:
    for argument in call.arguments:
        if "new" in argument.roles:
            yield f"{end}_created(&{end}, KIND_{argument.type.name}, {argument.name});"


def _allocations(call: Call, end: str) -> Iterator[str]:
    for argument in call.arguments:
        if "alloc" in argument.roles:
            kind, size = argument.roles["alloc"].split(",", 1)
            yield f"{end}_allocated(&{end}, MEMORY_{kind}, *{argument.name}, {size});"


def _flags(call: Call) -> str:
    flags = [word for word in (*FLAGS, "cached") if word in call.words]
    if any(argument.roles.keys() & {"new", "end", "free"} for argument in call.arguments):
        flags.append("effects")
    return " | ".join(f"CALL_{flag.upper()}" for flag in flags) or "0"


def _attributes(call: Call) -> str:
    return "__attribute__((flatten)) " * ("hot" in call.words)


def _count(argument: Argument) -> str:
    """Declares the length of a list, which is 0 for one that is absent or refused."""
    name = argument.name
    count = f"codec_list(codec, {name}, {argument.roles['list']}, sizeof({argument.type.c}))"
    return f"size_t {name}_count = {f'{name} ? {count} : 0' if argument.has_presence else count};"


def _send_request(call: Call, argument: Argument) -> Iterator[str]:
    name, roles = argument.name, argument.roles
    if "sink" in roles:
        yield f"call.sink = {name};"
    if "new" in roles:
        yield f"call_new(&call, KIND_{argument.type.name});"
    if argument.has_presence:
        yield f"codec_present(codec, {name});"
    if "list" in roles:
        yield _count(argument)
    if argument.sent:
        guarded = argument.has_presence and "list" not in roles
        yield f"{f'if ({name}) ' * guarded}{_move(call, argument, 'call')}"


def send_head(call: Call) -> str:
    rest = "".join(f", {parameter.declaration}" for parameter in call.function.parameters)
    return f"CUresult send_{call.name}(const struct route *route{rest})"


def send(call: Call) -> Iterator[str]:
    body = []
    for argument in call.arguments:
        name = argument.name
        if not argument.pointer or "list" in argument.roles or argument.has_presence:
            continue
        if "opt" in argument.roles:
            body += [
                f"{argument.type.c} {name}_unwanted;",
                f"if (!{name}) {name} = &{name}_unwanted;",
            ]
        else:
            body.append(f"if (!{name}) return client_refuse(CUDA_ERROR_INVALID_VALUE);")
    body += ["struct call call;", "struct codec *codec = &call.codec;"]
    attempt = [
        f"call_begin(&call, route, {call.wire_id}, {_flags(call)}, {'queue' in call.words:d});"
    ]
    for argument in call.in_wire_order:
        attempt += _send_request(call, argument)
    if condition := call.words.get("queue"):
        attempt.append(f"call.queued = call.queued && !codec->result && ({condition});")
    results = [*_effects(call, "call")]
    results += [_move(call, a, "call") for a in call.in_wire_order if a.returned]
    results += _allocations(call, "call")
    attempt += ["if (call_send(&call)) {", *(f"    {line}" for line in results), "}"]
    body += ["do {", *(f"    {line}" for line in attempt), "} while (!call_end(&call));"]
    yield f"{_attributes(call)}{send_head(call)}\n{{"
    yield from (f"    {line}" for line in (*body, "return call.result;"))
    yield "}"
    if "client" not in call.words:
        arguments = "".join(f", {parameter.name}" for parameter in call.function.parameters)
        yield f"CUresult {call.name}({call.function.parameter_list})"
        yield f"{{ return send_{call.name}(NULL{arguments}); }}"


def _serve_request(call: Call, argument: Argument) -> Iterator[str]:
    name, c, roles = argument.name, argument.type.c, argument.roles
    present = "!codec_present(codec, false) ? NULL : " * argument.has_presence
    if "list" in roles:
        yield f"{c} *{name} = {present}codec_alloc(codec, {roles['list']}, sizeof({c}));"
        yield _count(argument)
    elif argument.pointer:
        yield f"{c} {name}_value = {{0}}, *{name} = {present}&{name}_value;"
    else:
        yield f"{c} {name} = {{0}};"
    if "new" in roles:
        yield "job_new(&job);"
    if argument.sent:
        guarded = argument.has_presence and "list" not in roles
        yield f"{f'if ({name}) ' * guarded}{_move(call, argument, 'job')}"


def _served(call: Call) -> list[Argument]:
    return [a for a in call.arguments if not a.roles.keys() & {"unsent", "sink"}]


def work_head(call: Call) -> str:
    served = {argument.name for argument in _served(call)}
    rest = "".join(f", {p.declaration}" for p in call.function.parameters if p.name in served)
    return f"CUresult work_{call.name}(struct job *job{rest})"


def serve(call: Call) -> Iterator[str]:
    body = [
        "struct job job;",
        "struct codec *codec = &job.codec;",
        f"job_begin(&job, request, {_flags(call)});",
    ]
    for argument in call.in_wire_order:
        if argument in _served(call):
            body += _serve_request(call, argument)
    names = [argument.name for argument in _served(call)]
    if "worker" in call.words:
        work = [f"job.result = work_{call.name}({', '.join(['&job', *names])});"]
    else:
        work = [f"job.result = driver.{call.name}({', '.join(names)});"]
        if "waits" in call.words:
            work = ["job_pause(&job);", *work, "job_resume(&job);"]
    results = [*_effects(call, "job"), *_allocations(call, "job")]
    results += [_move(call, a, "job") for a in call.in_wire_order if a.returned]
    body += ["if (job_ready(&job)) {", *(f"    {line}" for line in work), "}"]
    body += ["if (job_has_results(&job)) {", *(f"    {line}" for line in results), "}"]
    head = f"static void serve_{call.name}(const struct service_request *request)"
    yield f"{_attributes(call)}{head}\n{{"
    yield from (f"    {line}" for line in (*body, "job_end(&job);"))
    yield "}"

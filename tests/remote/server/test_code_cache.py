"""A server keeps the images that a tenant has sent."""

import hashlib
import re
import signal
import struct
import sys

import pytest

from harness import KERF, run
from serving import Server

from . import kerf_protocol as wire
from .test_serve import MIB, connect

STAGE_KEPT_IMAGE, FILE_NOT_FOUND = 64, 301
# Loads each file as a module, as a library and through the linker, and prints its variable.
LOADER = """
import ctypes, sys
cuda, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p
def call(name, *arguments):
    assert (result := getattr(cuda, name)(*arguments)) == 0, (name, result)
def make(name, *arguments):
    call(name, ctypes.byref(made := handle()), *arguments)
    return made
call("cuInit", 0)
call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 0))
for path in sys.argv[1:]:
    text, value, link = open(path, "rb").read(), ctypes.c_uint(), handle()
    module = make("cuModuleLoadData", text)
    make("cuLibraryLoadData", text, None, None, 0, None, None, 0)
    call("cuLinkCreate_v2", 0, None, None, ctypes.byref(link))
    call("cuLinkAddData_v2", link, 1, text, ctypes.c_size_t(len(text) + 1), None, 0, None, None)
    address = make("cuModuleGetGlobal_v2", None, module, b"value")
    call("cuMemcpyDtoH_v2", ctypes.byref(value), address, ctypes.c_size_t(4))
    print(value.value)
"""


def image(value, size):
    start = f".version 8.0\n.target sm_80\n.address_size 64\n.global .u32 value = {value};\n"
    return start.encode().ljust(size - 1)


@pytest.fixture
def load(tmp_path):
    def load(server, *values, size=MIB, key=None):
        """Checks the results, and gives how many images' worth of bytes were sent."""
        for value in values:
            (tmp_path / str(value)).write_bytes(image(value, size))
        flags = ["--device", server.tcp, "--key", key or server.key, "--stats"]
        result = run(KERF, "run", *flags, "--", sys.executable, "-c", LOADER, *values, cwd=tmp_path)
        assert result.stdout.split() == list(map(str, values))
        return int(re.search(r"(\d+) bytes sent", result.stderr)[1]) // size

    return load


def kept(server, tenant="alice"):
    return sorted(server.folder.glob(f"kerf-cache-*/{tenant}/kerf-images-1/{'?' * 64}"))


@pytest.mark.parametrize("size", [MIB // 16, 9 * MIB])
def test_an_image_is_sent_once_for_each_tenant_and_outlasts_the_server(load, size):
    with Server() as server:
        assert load(server, 1, 2, size=size) == 2
        server.process.send_signal(signal.SIGTERM)
        server.process.wait(60)
        (server.folder / "log").unlink()
        server.start()
        assert load(server, 2, 1, size=size) == 0
        assert load(server, 1, size=size, key=server.keygen("bob")) == 1


def test_a_damaged_cache_costs_an_upload(load):
    with Server() as server:
        load(server, 1, 2, 3)
        wrong, short, _ = kept(server)
        wrong.write_bytes(image(9, MIB) + b"\0")
        short.write_bytes(b"")
        (wrong.parent / "total").write_bytes(b"\xff" * 16)
        assert load(server, 1, 2, 3) == 2
        assert load(server, 1, 2, 3) == 0


def test_the_longest_unused_images_make_room(load):
    with Server(env={"CUDA_CACHE_MAXSIZE": 7 * MIB // 2}) as server:
        assert [load(server, value) for value in (1, 2, 3, 1, 4)] == [1, 1, 1, 0, 1]
        assert len(kept(server)) == 3
        assert (load(server, 1, 3, 4), load(server, 2)) == (0, 1)
        assert load(server, 5, size=4 * MIB) == 3 and len(kept(server)) == 3


def test_the_cache_can_be_turned_off(load):
    with Server(env={"CUDA_CACHE_DISABLE": 1}) as server:
        assert load(server, 1) == 3 and not kept(server)


def test_a_hash_that_is_named_and_not_sent_gives_nobody_a_wrong_image():
    honest, other = (image(value, MIB) + b"\0" for value in (1, 2))
    name = struct.pack("<QQI", 0, MIB, 32) + hashlib.sha256(honest).digest()
    without_bytes = struct.pack("<QQII", 0, 5000, 0, 0)
    with Server("--no-tls") as server, connect(server) as client:
        client.succeed(STAGE_KEPT_IMAGE, name)
        assert client.call(wire.LOAD_MODULE, without_bytes).result == FILE_NOT_FOUND
        client.succeed(wire.LOAD_MODULE, struct.pack("<QQII", 0, 4096, 0, MIB) + other)
        assert [path.name for path in kept(server)] == [hashlib.sha256(other).hexdigest()]
        client.succeed(STAGE_KEPT_IMAGE, name)
        assert client.call(wire.LOAD_MODULE, without_bytes).result == FILE_NOT_FOUND
        assert client.call(STAGE_KEPT_IMAGE, name[:16] + bytes(4)).result == 1


def test_a_kept_image_whose_load_was_refused_does_not_stand_in_for_the_next():
    def module(handle, content, context=0):
        return struct.pack("<QQII", context, handle, 0, len(content)) + content

    first = image(1, MIB) + b"\0"
    name = struct.pack("<QQI", 0, MIB, 32) + hashlib.sha256(first).digest()
    with Server("--no-tls") as server, connect(server) as client:
        client.succeed(STAGE_KEPT_IMAGE, name)
        assert client.call(wire.LOAD_MODULE, module(5000, b"")).result == FILE_NOT_FOUND
        client.succeed(wire.LOAD_MODULE, module(5001, first))
        client.succeed(STAGE_KEPT_IMAGE, name)
        assert client.call(wire.LOAD_MODULE, module(5002, b"", context=77777)).result
        assert client.call(wire.LOAD_MODULE, module(5003, b"no image\0")).result

"""A client for kerf's remote protocol, written from docs/protocol.md with the standard library.

It has the plain dialect, the handshake with a key, batches, receipts, resuming and inquiries. An
upgrade goes between `negotiate` and `attach`, and replaces `socket`.
"""

import hmac
import os
import socket
import struct
import time
import zlib
from collections import namedtuple

MALLOC, FREE, MEMCPY, LAUNCH, SYNC, CALL, BATCH, NOTICE, ACK, BYE = range(1, 11)
HELLO, CHALLENGE, PROOF, ACCEPT, ATTACH = range(16, 21)
FAREWELL, RESPONSE = 90, 100
LOAD_MODULE, GET_FUNCTION = 19, 1506
ACKS, RESUME, TLS, SHARED_MEMORY = 1, 2, 4, 8
INQUIRY, LIFECYCLE = 1 << 29, 1 << 30
INTRODUCTION, DRAINING, ENDED = range(65533, 65536)
ASK_ADMISSION, ASK_CLIENTS, ASK_KICK, ASK_TOP = range(1, 5)
HEADER = struct.Struct("<IIIIQII")
MAGIC = 0x47505552

Frame = namedtuple("Frame", "type id payload")
Response = namedtuple("Response", "status result data")


class Refused(Exception):
    def __init__(self, response):
        super().__init__(response.data.decode())
        self.status = response.status


def frame(type, payload=b"", id=0, timestamp=None):
    timestamp = int(time.monotonic() * 1000) if timestamp is None else timestamp
    fields = (MAGIC, 1, type, id, timestamp, len(payload))
    return HEADER.pack(*fields, zlib.crc32(HEADER.pack(*fields, 0) + payload)) + payload


def request(function, params=b"", id=0, timestamp=None):
    payload = struct.pack("<II", function, 0) + params
    return frame(function if function <= SYNC else CALL, payload, id, timestamp)


def response(payload):
    status, result, size = struct.unpack_from("<iII", payload)
    assert len(payload) == 12 + size
    return Response(status, result, payload[12:])


def farewell(session, key_line=None):
    key = key_line and bytes.fromhex(key_line.split()[3])
    proof = hmac.digest(key, b"kerf-1-F" + session, "sha256") if key else bytes(32)
    return frame(FAREWELL, session + proof)


def copy_params(kind, to, source, count):
    return struct.pack("<QQQI", to, source, count, kind)


def launch_params(function, threads, arguments):
    shape = (1, 1, 1, threads, 1, 1)
    return struct.pack("<3Q10I", 0, function, 0, *shape, 0, 0, 0, len(arguments)) + arguments


class Client:
    """`address` is a socket's path or (host, port). Without `hello` it speaks the plain dialect."""

    def __init__(self, address):
        self.address = address
        self.features, self.session = 0, bytes(16)
        self.last_id = self.batches = self.received = self.reported = 0
        # Our stream from position `kept_from`, for resuming.
        self.kept, self.kept_from = b"", 0
        self.connect()

    def connect(self):
        local = isinstance(self.address, str | os.PathLike)
        self.socket = socket.socket(socket.AF_UNIX if local else socket.AF_INET)
        self.socket.settimeout(60)
        self.socket.connect(os.fspath(self.address) if local else self.address)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()

    def read(self, size):
        data = bytearray()
        while len(data) < size:
            if not (more := self.socket.recv(size - len(data))):
                raise ConnectionResetError("the server has closed the connection")
            data += more
        return bytes(data)

    def read_frame(self):
        header = self.read(HEADER.size)
        magic, version, type, id, _, size, checksum = HEADER.unpack(header)
        payload = self.read(size)
        assert (magic, version) == (MAGIC, 1)
        assert checksum == zlib.crc32(header[:28] + bytes(4) + payload)
        return Frame(type, id, payload)

    def exchange(self, type, payload, expected):
        self.socket.sendall(frame(type, payload))
        answer = self.read_frame()
        if answer.type == RESPONSE:
            raise Refused(response(answer.payload))
        assert answer.type == expected
        return answer.payload

    def negotiate(self, key_line=None, features=0, versions=(1, 1), question=b""):
        _, _, tenant, key = key_line.split() if key_line else ("", "", "", "")
        hello = struct.pack(
            "<III16s32s64s", *versions, features, self.session, os.urandom(32), tenant.encode()
        )
        hello += question
        if key:
            said = hello + self.exchange(HELLO, hello, CHALLENGE)
            proof = hmac.digest(bytes.fromhex(key), b"kerf-1-C" + said, "sha256")
            accept = self.exchange(PROOF, proof, ACCEPT)
            proof = hmac.digest(bytes.fromhex(key), b"kerf-1-S" + said + accept[:24], "sha256")
            assert accept[24:56] == proof
            self.secret = hmac.digest(
                bytes.fromhex(key), b"kerf-1-T" + said + accept[:24], "sha256"
            )
        else:
            accept = self.exchange(HELLO, hello, ACCEPT)
        self.version, self.features, self.session = struct.unpack_from("<II16s", accept)

    def attach(self):
        attach = self.exchange(ATTACH, struct.pack("<QII", self.received, 1000, 0), ATTACH)
        self.forget(struct.unpack_from("<Q", attach)[0])
        self.socket.sendall(self.kept)

    def hello(self, *arguments, **options):
        self.negotiate(*arguments, **options)
        self.attach()
        return self

    def ask(self, kind, subject=0, key_line=None):
        self.negotiate(key_line, INQUIRY, question=struct.pack("<IIQ", kind, 0, subject))
        return None if kind == ASK_ADMISSION else response(self.read_frame().payload)

    def introduce(self, command, pid=0, pid_space=0, flags=0):
        fields = struct.pack("<IQII", INTRODUCTION, pid_space, pid, flags)
        self.send(frame(NOTICE, fields + command))

    def resume(self, key_line=None):
        self.socket.close()
        self.connect()
        self.hello(key_line, self.features)

    def forget(self, position):
        if position > self.kept_from:
            self.kept, self.kept_from = self.kept[position - self.kept_from :], position

    def send(self, data):
        if self.features & RESUME:
            self.kept += data
        self.socket.sendall(data)

    def next_response(self):
        """Its id and itself. Heartbeats are answered only here, so a client must not idle long."""
        while True:
            type, id, payload = self.read_frame()
            self.received += HEADER.size + len(payload)
            if type == ACK:
                self.forget(struct.unpack_from("<Q", payload)[0])
            if type == ACK or (self.features & ACKS and self.received - self.reported >= 1 << 20):
                self.reported = self.received
                self.send(frame(ACK, struct.pack("<QQI", self.received, self.received, 0)))
            if type == RESPONSE:
                return id, response(payload)

    def call(self, function, params=b""):
        self.last_id += 1
        self.send(request(function, params, self.last_id))
        id, answer = self.next_response()
        assert id == self.last_id
        return answer

    def succeed(self, function, params=b""):
        answer = self.call(function, params)
        assert answer[:2] == (0, 0), answer
        return answer.data

    def batch(self, *requests):
        """Each request is (function, parameters), and gets no response."""
        entries = [struct.pack("<III", function, 0, len(p)) + p for function, p in requests]
        self.batches += 1
        self.send(frame(BATCH, struct.pack("<I", len(entries)) + b"".join(entries), self.batches))

    def try_malloc(self, size):
        return self.call(MALLOC, struct.pack("<QQ", 0, size))

    def malloc(self, size):
        address, error = struct.unpack("<QI", self.succeed(MALLOC, struct.pack("<QQ", 0, size)))
        assert error == 0
        return address

    def free(self, address):
        self.succeed(FREE, struct.pack("<Q", address))

    def put(self, address, data):
        self.succeed(MEMCPY, copy_params(1, address, 0, len(data)) + data)

    def get(self, address, count):
        return self.succeed(MEMCPY, copy_params(2, 0, address, count))

    def load(self, ptx, name, module=4096, function=4097):
        self.succeed(LOAD_MODULE, struct.pack("<QQII", 0, module, 0, len(ptx)) + ptx)
        self.succeed(GET_FUNCTION, struct.pack("<QQQI", 0, function, module, len(name)) + name)
        return function

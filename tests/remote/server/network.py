"""Two hosts, as network namespaces, joined by a link with delay and loss.

A thread carries the packets between a TUN device in each, so no queueing discipline is needed.
"""

import fcntl
import os
import random
import select
import struct
import subprocess
import threading
import time
from collections import deque
from contextlib import ExitStack, contextmanager
from pathlib import Path

from conditions import lacks
from harness import run
from serving import eventually

# Reserved for documentation, and they exist only inside the two namespaces.
SERVER_HOST, CLIENT_HOST = "192.0.2.1", "192.0.2.2"
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000


def require_namespaces():
    probe = run("unshare", "--net", "true", status=None)
    if probe.returncode or not os.access("/dev/net/tun", os.W_OK):
        lacks(f"network namespaces and /dev/net/tun: {probe.stderr.strip()}")


def make_host(stack, address, peer):
    """Returns the prefix that runs a command on the host, and the far end of its link."""
    holder = stack.enter_context(
        subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
    )
    namespace = Path(f"/proc/{holder.pid}/ns/net")
    assert eventually(lambda: namespace.readlink() != Path("/proc/self/ns/net").readlink())
    device = os.open("/dev/net/tun", os.O_RDWR)
    stack.callback(os.close, device)
    name = f"kerf{holder.pid}"
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI))
    run("ip", "link", "set", name, "netns", holder.pid)
    prefix = ["nsenter", f"--net={namespace}"]
    run(*prefix, "ip", "address", "add", address, "peer", peer, "dev", name)
    run(*prefix, "ip", "link", "set", name, "mtu", "9000", "up")
    return prefix, device


class Link:
    def __init__(self, delay, loss):
        self.delay, self.loss = delay, loss
        self.lost = 0
        self.stopping = False

    def carry(self, devices):
        chance, in_flight = random.Random(1), deque()
        while not self.stopping:
            wait = max(in_flight[0][0] - time.monotonic(), 0) if in_flight else 0.05
            for device in select.select(devices, [], [], wait)[0]:
                packet, other = os.read(device, 65536), devices[device == devices[0]]
                if chance.random() < self.loss:
                    self.lost += 1
                else:
                    in_flight.append((time.monotonic() + self.delay, other, packet))
            while in_flight and in_flight[0][0] <= time.monotonic():
                os.write(*in_flight.popleft()[1:])


@contextmanager
def two_hosts(delay, loss):
    """Gives the link, with `on_server` and `on_client` as prefixes for commands."""
    require_namespaces()
    with ExitStack() as stack:
        link = Link(delay, loss)
        link.on_server, server_device = make_host(stack, SERVER_HOST, CLIENT_HOST)
        link.on_client, client_device = make_host(stack, CLIENT_HOST, SERVER_HOST)
        carrier = threading.Thread(target=link.carry, args=([server_device, client_device],))
        carrier.start()
        try:
            yield link
        finally:
            link.stopping = True
            carrier.join()

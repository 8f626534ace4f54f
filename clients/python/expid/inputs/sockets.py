"""Finds the connections that compiled code opens, such as a database's driver.

No event tells of them, so a thread looks through the process's descriptors. Any connection that
Python did not make counts as taking something from the network, but for the kinds listed here. One
that is opened and closed between two looks is not seen, so the looks come quickest at the start,
when programs fetch their data.
"""

import ctypes
import os
import re
import socket
import sys
import threading
import time
from collections.abc import Callable

from .places import is_installed

_FIRST_PAUSE, _LATER_PAUSE = 0.005, 0.05  # seconds, before and after the first record
_LARGEST_SHARE = 0.02  # of a processor, however many descriptors there are
_NAME_SERVICE = 53
_FIRST_PEER_PORT = 10_000  # The ranks of a job listen above this, and data services mostly below.
# These download into files, which then count, or connect to a tracker, a study or other ranks.
_SAFE_MODULES = (
    *("huggingface_hub", "mlflow", "optuna", "aim"),
    *("torch.distributed", "mpi4py", "jax._src.distributed"),
)
_SAFE_LOCAL_SERVICES = re.compile(
    r"nscd|sss|systemd|dbus|X11|wayland|/dev/log|nvidia|cuda|nccl|torch|munge|pmix|ompi|wandb|pymp"
)
_HAS_PEERS = ("MASTER_ADDR", "OMPI_COMM_WORLD_SIZE", "PMI_RANK", "PMIX_RANK")

_libc = ctypes.PyDLL(None)  # To wrap a descriptor as a Python socket, we would have to own it.


def host_of(address: object) -> str | None:
    """What a connection to this address counts as. None for the machine's own services."""
    if isinstance(address, tuple):
        return None if address[1] == _NAME_SERVICE else str(address[0])
    path = os.fsdecode(address).lstrip("\0") if isinstance(address, (str, bytes)) else ""
    return None if _SAFE_LOCAL_SERVICES.search(path) else path or None


def _option(descriptor: int, name: int) -> int:
    value, size = ctypes.c_int(), ctypes.c_int(4)
    _libc.getsockopt(descriptor, socket.SOL_SOCKET, name, ctypes.byref(value), ctypes.byref(size))
    return value.value


def _address(descriptor: int, function: str) -> tuple[str, int] | bytes | None:
    buffer, size = ctypes.create_string_buffer(128), ctypes.c_int(128)
    if getattr(_libc, function)(descriptor, buffer, ctypes.byref(size)):
        return None
    raw = buffer.raw[: size.value]
    family, port = int.from_bytes(raw[:2], sys.byteorder), int.from_bytes(raw[2:4])
    if family in (socket.AF_INET, socket.AF_INET6):
        return socket.inet_ntop(family, raw[4:8] if family == socket.AF_INET else raw[8:24]), port
    return raw[2:].rstrip(b"\0") if family == socket.AF_UNIX else b""


def _inode_of(descriptor: int) -> int | None:
    """None for all but a socket. Unlike `os.fstat`, it does not wait for the interpreter's lock."""
    target = ctypes.create_string_buffer(32)
    _libc.readlink(b"/proc/self/fd/%d" % descriptor, target, 31)
    return int(target.value[8:-1]) if target.value.startswith(b"socket:[") else None


def _open_sockets() -> dict[int, int]:
    """The descriptor of each, by its inode."""
    try:
        descriptors = map(int, os.listdir("/proc/self/fd"))
    except OSError:
        return {}
    return {inode: it for it in descriptors if (inode := _inode_of(it))}


def _is_peer(port: int) -> bool:
    group = getattr(sys.modules.get("torch.distributed.distributed_c10d"), "__dict__", {})
    meeting = group.get("_default_pg_init_method")
    is_in_job = meeting or any(map(os.environ.get, _HAS_PEERS)) or "mpi4py.MPI" in sys.modules
    is_meeting = f":{port}" in f"{meeting} :{os.environ.get('MASTER_PORT')}"
    return bool(is_in_job) and (port >= _FIRST_PEER_PORT or is_meeting)


def _is_in_safe_module() -> bool:
    """Whether the main thread is, below the last of the program's own code."""
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame and is_installed(frame.f_code.co_filename):
        if str(frame.f_globals.get("__name__")).startswith(_SAFE_MODULES):
            return True
        frame = frame.f_back
    return False


class Sockets:
    def __init__(self, note: Callable[[str], None]) -> None:
        """`note` is told of each host."""
        self._note = note
        self._known: set[int] = set()  # the inodes that are accounted for
        self._served: set[int] = set()  # the ports on which this process has listened
        self._pause = _FIRST_PAUSE

    def start(self) -> None:
        """Also in a forked worker, which has its parent's sockets and none of its threads."""
        self._known.update(_open_sockets())
        threading.Thread(target=self._follow, name="expid-sockets", daemon=True).start()

    def expect(self, connection: socket.socket) -> None:
        """Python itself is about to connect."""
        self._known.add(_inode_of(connection.fileno()) or 0)

    def catch_up(self) -> None:
        self._pause = _LATER_PAUSE
        self._look()

    def _follow(self) -> None:
        spent = 0.0
        while True:
            time.sleep(max(self._pause, spent / _LARGEST_SHARE))
            start = time.thread_time()
            self._look()
            spent = time.thread_time() - start

    def _look(self) -> None:
        sockets = _open_sockets()
        new = {inode: it for inode, it in sockets.items() if inode not in self._known}
        for descriptor in sockets.values() if new else ():
            own = _address(descriptor, "getsockname")
            if isinstance(own, tuple) and _option(descriptor, socket.SO_ACCEPTCONN):
                self._served.add(own[1])
        for inode, descriptor in new.items():
            peer, own = _address(descriptor, "getpeername"), _address(descriptor, "getsockname")
            is_stream = _option(descriptor, socket.SO_TYPE) == socket.SOCK_STREAM
            if peer is None and is_stream and not _option(descriptor, socket.SO_ACCEPTCONN):
                continue  # It has yet to connect.
            is_safe = (
                not is_stream
                or (isinstance(own, tuple) and own[1] in self._served)
                or (isinstance(peer, tuple) and _is_peer(peer[1]))
                or _is_in_safe_module()
            )
            # Meanwhile Python may have taken the socket, or given its descriptor to another.
            is_same = inode not in self._known and _inode_of(descriptor) in (inode, None)
            if is_same and not is_safe and (host := host_of(peer)):
                self._note(host)
            self._known.add(inode)

"""A relay between expid and PostgreSQL that can cut, stall, or hold back one transaction."""

import contextlib
import socket
import threading

from .rig import HOST, free_port

# The messages of PostgreSQL's protocol that ask for the commit, and that follow it.
SYNC = b"S\0\0\0\4"
READY = b"Z\0\0\0\5I"


def _start(target, *arguments):
    threading.Thread(target=target, args=arguments, daemon=True).start()


class Trap:
    """Stalls the link that next runs `function`: either before its commit, or before its reply."""

    def __init__(self, function, after_commit):
        self.mark = f".{function}(".encode()
        self.after_commit = after_commit
        self.link = None
        self.sprung = threading.Event()

    def wait(self):
        assert self.sprung.wait(120), f"no statement had {self.mark}"
        return self.link


class Link:
    def __init__(self, proxy, client, server):
        self._proxy, self._client, self._server = proxy, client, server
        self._trap = None
        self.flowing = threading.Event()
        for end in client, server:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def cut(self):
        for end in self._client, self._server:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self.flowing.set()

    def _spring(self):
        self.flowing.clear()
        trap, self._trap = self._trap, None
        trap.link = self
        trap.sprung.set()

    def _up(self):
        with contextlib.suppress(OSError):
            while data := self._client.recv(1 << 16):
                self._trap = self._trap or self._proxy.take_trap(data)
                if self._trap and not self._trap.after_commit and data.endswith(SYNC):
                    self._server.sendall(data.removesuffix(SYNC))
                    data = SYNC
                    self._spring()
                self.flowing.wait()
                self._server.sendall(data)
        self.flowing.wait()  # A stalled link does not pass on a close either.
        self.cut()

    def _down(self):
        withheld = b""
        with contextlib.suppress(OSError):
            while data := self._server.recv(1 << 16):
                withheld += data
                if self._trap and self._trap.after_commit:
                    if not withheld.endswith(READY):
                        continue
                    self._spring()
                self.flowing.wait()
                self._client.sendall(withheld)
                withheld = b""
        self.flowing.wait()
        self.cut()

    def run(self):
        with self._client, self._server:
            up = threading.Thread(target=self._up, daemon=True)
            up.start()
            self._down()
            up.join()
        if self._trap:
            self._proxy.traps.append(self._trap)
        self._proxy.links.discard(self)


class Proxy:
    def __init__(self, target_port):
        self.port = free_port()
        self.links = set()
        self.traps = []
        self.stalls_new_links = False
        _start(self._accept, socket.create_server((HOST, self.port)), target_port)

    def _accept(self, listener, target_port):
        while True:
            client, _ = listener.accept()
            try:
                link = Link(self, client, socket.create_connection((HOST, target_port)))
            except OSError:
                client.close()
                continue
            self.links.add(link)
            if not self.stalls_new_links:
                link.flowing.set()
            _start(link.run)

    def set_trap(self, function, after_commit):
        self.traps.append(trap := Trap(function, after_commit))
        return trap

    def take_trap(self, request):
        for trap in list(self.traps):
            if trap.mark in request:
                with contextlib.suppress(ValueError):  # Another link was quicker.
                    self.traps.remove(trap)
                    return trap
        return None

    def stall(self):
        self.stalls_new_links = True
        for link in list(self.links):
            link.flowing.clear()

    def resume(self):
        self.stalls_new_links = False
        for link in list(self.links):
            link.flowing.set()

    def cut(self):
        self.stalls_new_links = False
        for link in list(self.links):
            link.cut()

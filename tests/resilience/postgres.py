"""One PostgreSQL, on a small disk of its own where mounting is allowed."""

import contextlib
import shutil
import signal
import subprocess
from pathlib import Path

from support.suite import POSTGRES, send, spawn, until

from .rig import HOST, TOKEN, free_port, freeze, own_directory, psql, sql

DISK_BYTES = 2 << 30
SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "dynamic_shared_memory_type": "mmap",
    "max_wal_size": "16MB",
    "min_wal_size": "2MB",
}


def _mount(options):
    command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", "disk"]
    return subprocess.run(command, capture_output=True).returncode == 0


class Postgres:
    def __init__(self):
        self.log = Path("postgres.log")
        self.port = free_port()
        self.url = self.url_through(self.port)
        Path("disk").mkdir()
        self.has_own_disk = _mount(f"size={DISK_BYTES},mode=711")
        self.data = own_directory(Path("disk/data"))

        password = own_directory(Path("secret")) / "password"
        password.write_text(TOKEN)
        password.chmod(0o644)
        initdb = [POSTGRES / "initdb", "--no-sync", "--wal-segsize=1", "--data-checksums"]
        access = ["--username=expid", "--auth=password", f"--pwfile={password}"]
        assert spawn(self.log, *initdb, *access, self.data, unprivileged=True).wait() == 0
        self.process = None
        self.start()

    def url_through(self, port):
        return f"postgresql://expid:{TOKEN}@{HOST}:{port}/postgres"

    def start(self):
        options = [f"--{name}={value}" for name, value in SETTINGS.items()]
        command = [POSTGRES / "postgres", "-D", self.data, "-p", self.port, *options]

        # It refuses to start until the last of a killed server's processes is gone.
        def is_up():
            if not self.process or self.process.poll() is not None:
                self.process = spawn(self.log, *command, unprivileged=True)
            return psql(self.url, "SELECT").returncode == 0

        until("PostgreSQL to start", is_up)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(120)

    def kill(self):
        send(freeze(self.process.pid), signal.SIGKILL)
        self.process.wait()

    def sql(self, statement):
        return sql(self.url, statement)

    def configure(self, name, value):
        self.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        self.sql("SELECT pg_reload_conf()")
        until(f"{name} to change", lambda: self.sql(f"SHOW {name}") == value)

    @contextlib.contextmanager
    def full_disk(self):
        """Shrinks the disk to what it holds, and waits for a write to fail."""

        def complaints():
            return self.log.read_text(errors="replace").count("No space left on device")

        def has_complained():
            _mount(f"remount,size={shutil.disk_usage('disk').used}")  # again, as old WAL is freed
            return complaints() > before

        before = complaints()
        until("a write to find the disk full", has_complained)
        yield
        assert _mount(f"remount,size={DISK_BYTES}")
        self.start()

"""The files in deploy/, running: HAProxy, three servers, and two machines under Patroni."""

import grp
import json
import os
import shutil
import signal
import subprocess
import urllib.request
from pathlib import Path

from support.suite import ACCOUNT, ENVIRONMENT, POSTGRES, SOURCE, send, spawn, until

from .rig import HOST, TOKEN, Endpoint, Server, free_port, freeze, own_directory, psql, sql

DEPLOY = SOURCE / "deploy"
DEPENDENCIES = """gettext-base libc-ares2 libevent-2.1-7 liblua5.3-0 libopentracing-c-wrapper0
    openssl python3-click python3-dateutil python3-etcd python3-pkg-resources python3-prettytable
    python3-psutil python3-psycopg2 python3-urllib3 python3-yaml"""
# All that is added to patroni.yml. A watchdog would reset this machine when Patroni is killed.
CONFINEMENT = {
    "watchdog": {"mode": "off"},
    "postgresql": {
        "parameters": {"unix_socket_directories": "", "dynamic_shared_memory_type": "mmap"}
    },
}


def _install():
    """Into the suite's directory, as the unprivileged account may not reach the source tree."""
    subprocess.run([SOURCE / "scripts/need-packages", *DEPENDENCIES.split()], check=True)
    packages = ["etcd-server", "haproxy", "patroni", "pgbouncer"]
    unpack = [SOURCE / "scripts/unpack-packages", "failover", *packages]
    unpacked = Path(subprocess.check_output(unpack, text=True).strip())
    shutil.copytree(unpacked / "usr", "usr", ignore=shutil.ignore_patterns("share"))
    Path("patroni.d").mkdir()
    shutil.copy(DEPLOY / "patroni.yml", "patroni.d/1.yml")
    Path("patroni.d/2.yml").write_text(json.dumps(CONFINEMENT))
    subprocess.run(["chmod", "-R", "a+rX", "usr", "patroni.d"], check=True)


def _start_etcd():
    address, peer = f"{HOST}:{free_port()}", f"http://{HOST}:{free_port()}"
    spawn(
        *("etcd.log", "usr/bin/etcd"),
        ETCD_DATA_DIR="etcd",
        ETCD_LISTEN_CLIENT_URLS=f"http://{address}",
        ETCD_ADVERTISE_CLIENT_URLS=f"http://{address}",
        ETCD_LISTEN_PEER_URLS=peer,
        ETCD_INITIAL_ADVERTISE_PEER_URLS=peer,
        ETCD_INITIAL_CLUSTER=f"default={peer}",
    )
    return address


class Machine:
    """Patroni, its PostgreSQL, and a PgBouncer."""

    def __init__(self, name, etcd):
        self.name, self._etcd = name, etcd
        self._home = own_directory(Path(name))
        self.port, self.pooler_port, self._api = free_port(), free_port(), f"{HOST}:{free_port()}"
        self.superuser = f"postgresql://postgres:{TOKEN}@{HOST}:{self.port}/postgres"

    def _start_patroni(self):
        return spawn(
            *(f"{self.name}.log", "usr/bin/patroni", Path("patroni.d").resolve()),
            unprivileged=True,
            PYTHONPATH=Path("usr/lib/python3/dist-packages").resolve(),
            PATRONI_NAME=self.name,
            PATRONI_ETCD3_HOSTS=self._etcd,
            PATRONI_RESTAPI_LISTEN=self._api,
            PATRONI_RESTAPI_CONNECT_ADDRESS=self._api,
            PATRONI_POSTGRESQL_LISTEN=f"{HOST}:{self.port}",
            PATRONI_POSTGRESQL_CONNECT_ADDRESS=f"{HOST}:{self.port}",
            PATRONI_POSTGRESQL_BIN_DIR=POSTGRES,
            PATRONI_POSTGRESQL_DATA_DIR=self._home / "data",
            PATRONI_POSTGRESQL_PGPASS=self._home / "pgpass",
            PATRONI_RESTAPI_PASSWORD=TOKEN,
            PATRONI_SUPERUSER_PASSWORD=TOKEN,
            PATRONI_REPLICATION_PASSWORD=TOKEN,
        )

    def _start_pooler(self):
        users, settings = self._home / "users", self._home / "pgbouncer.ini"
        variables = {
            "PGBOUNCER_HOST": HOST,
            "PGBOUNCER_PORT": str(self.pooler_port),
            "PGBOUNCER_SERVER_PORT": str(self.port),
            "PGBOUNCER_USERS": str(users),
        }
        template = (DEPLOY / "pgbouncer.ini").read_bytes()
        settings.write_bytes(
            subprocess.check_output(["envsubst"], input=template, env=ENVIRONMENT | variables)
        )
        users.write_text(f'"expid" "{TOKEN}"\n')
        for file in users, settings:
            file.chmod(0o644)
        return spawn(f"{self.name}-pooler.log", "usr/sbin/pgbouncer", settings, unprivileged=True)

    def start(self):
        self._processes = [self._start_patroni(), self._start_pooler()]

    def freeze(self):
        """As when the power fails, its peers hear nothing at all."""
        postmaster = int((self._home / "data/postmaster.pid").read_text().split()[0])
        return freeze(postmaster, *(process.pid for process in self._processes))

    def kill(self):
        send(self.freeze(), signal.SIGKILL)
        for process in self._processes:
            process.wait()

    def _ask(self, path, body=None):
        passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        passwords.add_password(None, f"http://{self._api}", "patroni", TOKEN)
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPBasicAuthHandler(passwords)
        )
        opener.open(f"http://{self._api}/{path}", body, timeout=60).close()

    def is_in_role(self, role):
        try:
            self._ask(role)
        except OSError:
            return False
        return True

    def hand_over(self, successor):
        self._ask(
            "switchover", json.dumps({"leader": self.name, "candidate": successor.name}).encode()
        )


class Cluster:
    def __init__(self, program):
        _install()
        etcd = _start_etcd()
        self._machines = [Machine(name, etcd) for name in ("db1", "db2")]
        primary, standby = self._machines
        primary.start()
        until("the first primary", lambda: psql(primary.superuser, "SELECT").returncode == 0)
        until("Patroni to lead", lambda: primary.is_in_role("primary"))
        sql(primary.superuser, f"CREATE ROLE expid LOGIN PASSWORD '{TOKEN}'")
        sql(primary.superuser, "CREATE DATABASE expid OWNER expid")
        standby.start()

        database = self.database(pooled=False)
        self.servers = [Server(program, f"server-{number}", database) for number in (1, 2, 3)]
        for server in self.servers:
            server.start()
        self.front = Endpoint(program, "https", os.path.abspath("front.pem"))
        self._start_haproxy()
        for endpoint in *self.servers, self.front:
            endpoint.await_ready()

    def _start_haproxy(self):
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=expid"
        names = ["-addext", f"subjectAltName=IP:{HOST}"]
        files = ["-out", "front.pem", "-keyout", "front.pem.key"]
        subprocess.run(
            ["openssl", *request.split(), *names, *files], check=True, capture_output=True
        )
        spawn(
            *("haproxy.log", "usr/sbin/haproxy", "-f", DEPLOY / "haproxy.cfg"),
            HAPROXY_USER=ACCOUNT.pw_name,
            HAPROXY_GROUP=grp.getgrgid(ACCOUNT.pw_gid).gr_name,
            EXPID_FRONT=self.front.address,
            EXPID_FRONT_PEM=self.front.ca_file,
            **{f"EXPID_SERVER_{n}": server.address for n, server in enumerate(self.servers, 1)},
        )

    def database(self, pooled):
        ports = [machine.pooler_port if pooled else machine.port for machine in self._machines]
        return f"postgresql://expid:{TOKEN}@{','.join(f'{HOST}:{port}' for port in ports)}/expid"

    def settle(self):
        """Waits for a primary and a synchronous standby, and gives them."""

        def pair():
            for primary, standby in self._machines, self._machines[::-1]:
                if primary.is_in_role("primary") and standby.is_in_role("synchronous"):
                    return primary, standby
            return None

        return until("a synchronous standby", pair)

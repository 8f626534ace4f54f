import contextlib
import http.server
import os
import pickle
import random
import socket
import ssl
import subprocess
import threading
import time
from pathlib import Path

import pytest

import expid

OK = (200, {}, b'{"status": "ok"}')


@contextlib.contextmanager
def scripted(*replies, tls=None):
    """A server that gives `replies` in turn, and then OK. For None it drops the connection."""
    replies, seen = list(replies), []

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            seen.append((self.client_address[1], self.path, self.headers["Authorization"]))
            reply = replies.pop(0) if replies else OK
            if reply is None:
                self.close_connection = True
                return
            status, headers, body = reply
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def test_one_connection_serves_many_calls_but_not_a_forked_child():
    with scripted() as (url, seen):
        client = expid.Client(url + "/prefix/")
        client.node("a/b")
        if (child := os.fork()) == 0:
            os._exit(client.health() != {"status": "ok"})
        assert os.waitpid(child, 0)[1] == 0
        client.health()
        assert pickle.loads(pickle.dumps(client)).health()
    ports = [port for port, _, _ in seen]
    assert ports[0] == ports[2] != ports[1]
    assert seen[0][1] == "/prefix/v1/nodes/a%2Fb"


def test_retries_leave_the_random_state_alone():
    state, started = random.getstate(), time.monotonic()
    with scripted(None, (503, {"Retry-After": 1}, b"{}"), (502, {}, b"<html>")) as (url, seen):
        assert expid.Client(url).health() == {"status": "ok"}
    assert len(seen) == 4
    assert time.monotonic() - started >= 1
    assert random.getstate() == state


def test_giving_up():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(expid.Unavailable, match="refused"):
            expid.Client(f"http://127.0.0.1:{unheard.getsockname()[1]}", timeout=0.3).health()


def test_redirects_are_not_followed():
    with scripted((307, {"Location": "/elsewhere"}, b"")) as (url, seen):
        with pytest.raises(expid.Refused, match="redirects are not followed"):
            expid.Client(url).node("a")
        assert len(seen) == 1


def test_the_saved_token_stays_on_loopback(monkeypatch):
    monkeypatch.delenv("EXPID_TOKEN")
    Path("home").mkdir()
    Path("home/admin-token").write_text("saved\n")
    with scripted() as (url, seen):
        expid.Client(url).node("a")
    assert seen[0][2] == "Bearer saved"

    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("it tried to connect"))
    for host in ["expid.invalid", "localhost.invalid", "127.0.0.1.invalid"]:
        with pytest.raises(expid.ConfigError, match="EXPID_TOKEN"):
            expid.Client(f"https://{host}").node("a")


@pytest.mark.parametrize("url", ["127.0.0.1:1", "ftp://127.0.0.1", "http://me:hunter2@127.0.0.1"])
def test_bad_urls(url):
    with pytest.raises(expid.ConfigError) as refusal:
        expid.Client(url)
    assert "hunter2" not in str(refusal.value)


def test_certificates_are_verified(monkeypatch):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=t"
    subprocess.run([*command.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    with scripted(tls=tls) as (url, seen):
        with pytest.raises(expid.Error, match="not trusted"):
            expid.Client(url).node("a")
        monkeypatch.setenv("EXPID_CA_FILE", "cert.pem")
        with pytest.raises(expid.Error, match="not trusted"):
            expid.Client(url.replace("127.0.0.1", "localhost")).node("a")
        assert not seen
        assert expid.Client(url).node("a")


def test_refusals(client):
    with pytest.raises(expid.NotFound) as refusal:
        client.node("f" * 64)
    assert refusal.value.request_id
    with pytest.raises(expid.Refused) as refusal:
        client.call("POST", "/v1/ids", {"modle": {}})
    assert (refusal.value.status, refusal.value.pointer) == (400, "/modle")
    with pytest.raises(expid.Refused) as refusal:
        client.ids({"a": "x" * 2**25}, corpus="c")
    assert refusal.value.status == 413


def test_a_rate_limit_is_waited_out_past_the_timeout():
    busy = (429, {"Retry-After": "1"}, b'{"detail": "past its limit"}')
    with scripted(busy) as (url, seen), expid.Client(url, timeout=0) as client:
        assert client.call("GET", "/healthz") == {"status": "ok"}
    assert len(seen) == 2

import gzip
import hashlib
import shutil
import ssl
import subprocess
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from noisylab.datasets.fetch import download as module
from noisylab.datasets.fetch.download import fetch
from noisylab.datasets.source import Download
from noisylab.errors import NoisylabError

DATA = gzip.compress(np.random.default_rng(0).bytes(400_000), mtime=0)


class Handler(BaseHTTPRequestHandler):
    """Acts out the server's script, one word for each request. The last word repeats."""

    def do_GET(self):
        script = self.server.script
        act = script.pop(0) if len(script) > 1 else script[0]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.seen.append((self.path, start))
        if isinstance(act, int):
            return self.send_error(act)
        if act in ("no ranges", "page", "endless"):
            start = 0
        body = {"wrong": DATA[::-1], "page": b"<html>Log in</html>", "endless": DATA * 3}.get(act, DATA)[start:]
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(DATA) - 1}/{len(DATA)}")
        if act not in ("quiet cut", "endless"):
            self.send_header("Content-Length", str(len(body)))
        if act == "encoded":
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body[: {"cut": 70_000, "quiet cut": 70_000, "stall": 140_000}.get(act)])
        if act == "stall":
            self.server.finished.wait(10)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, script, tls):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.script, self.seen, self.finished = list(script), [], threading.Event()
        self.base = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.file = Download("data.gz", (f"{self.base}/data.gz",), len(DATA), hashlib.sha256(DATA).hexdigest())


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(module, "PAUSE_SECONDS", 0)
    monkeypatch.delenv("NOISYLAB_MIRROR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(*script, tls=None):
        servers.append(Server(script, tls))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return servers[-1]

    yield start
    for server in servers:
        server.finished.set()
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(
    ("script", "starts"),
    [
        (["good"], [0]),
        (["encoded"], [0]),
        ([503, 429, "good"], [0, 0, 0]),
        (["cut"], [0, 70_000, 140_000, 210_000, 280_000, 350_000]),
        (["quiet cut", "good"], [0, 70_000]),
        (["cut", "no ranges"], [0, 70_000]),
        (["cut", 416, "good"], [0, 70_000, 0]),
        (["cut", "page", "good"], [0, 70_000, 70_000]),
        (["cut", "wrong", "good"], [0, 70_000, 0]),
        (["endless", "good"], [0, 0]),
    ],
    ids=str,
)
def test_the_file_arrives_despite_the_server(script, starts, serve, tmp_path, capsys):
    server = serve(*script)
    assert fetch(server.file, tmp_path / "raw").read_bytes() == DATA
    assert [start for _, start in server.seen] == starts
    assert [path.name for path in (tmp_path / "raw").iterdir()] == ["data.gz"]
    assert capsys.readouterr().err.endswith("Downloaded data.gz\n")


def test_a_stall_times_out_and_resumes(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "STALL_SECONDS", 0.5)
    server = serve("stall", "good")
    assert fetch(server.file, tmp_path).read_bytes() == DATA
    assert server.seen[-1][1] > 0


@pytest.mark.parametrize(
    ("act", "reason", "requests"),
    [(500, "HTTP 500", 4), (404, "HTTP 404", 1), ("wrong", "its SHA-256 is", 4), ("page", "offers 19 bytes", 4)],
)
def test_the_last_error_gives_the_manual_route(act, reason, requests, serve, tmp_path):
    server = serve(act)
    with pytest.raises(NoisylabError) as caught:
        fetch(server.file, tmp_path)
    for part in (reason, server.file.urls[0], f"save it as\n  {tmp_path / 'data.gz'}\n"):
        assert part in str(caught.value)
    assert (len(server.seen), list(tmp_path.iterdir())) == (requests, [])


def test_half_a_file_is_not_accepted_but_the_next_call_resumes_it(serve, tmp_path):
    with pytest.raises(NoisylabError, match="HTTP 500"):
        fetch(serve(500, "cut", 500).file, tmp_path)
    assert not (tmp_path / "data.gz").exists()
    server = serve("good")
    assert fetch(server.file, tmp_path).read_bytes() == DATA
    assert server.seen == [("/data.gz", 70_000)]


def test_the_next_address_is_tried(serve, tmp_path):
    first, second = serve(404), serve("good")
    assert fetch(replace(first.file, urls=first.file.urls + second.file.urls), tmp_path).read_bytes() == DATA


def test_a_mirror_replaces_the_published_addresses(serve, tmp_path, monkeypatch):
    published, mirror = serve("good"), serve(404, "good")
    monkeypatch.setenv("NOISYLAB_MIRROR", mirror.base.replace("//", "//me:secret@") + "/sets/")
    with pytest.raises(NoisylabError, match="HTTP 404") as caught:
        fetch(published.file, tmp_path)
    assert "secret" not in str(caught.value)
    assert fetch(published.file, tmp_path).read_bytes() == DATA
    assert (published.seen, mirror.seen) == ([], [("/sets/data.gz", 0)] * 2)


def test_a_file_in_place_is_verified_and_never_replaced(serve, tmp_path):
    server = serve("good")
    (tmp_path / "data.gz").write_bytes(DATA)
    assert fetch(server.file, tmp_path) == tmp_path / "data.gz"
    for data, problem in ((DATA[::-1], "its SHA-256"), (DATA[:5], "it has 5 bytes")):
        (tmp_path / "data.gz").write_bytes(data)
        with pytest.raises(NoisylabError, match=f"is not the right file: {problem}"):
            fetch(server.file, tmp_path)
        assert (tmp_path / "data.gz").read_bytes() == data
    assert server.seen == []


def test_an_unpublished_hash_is_recorded_and_then_binds(serve, tmp_path):
    server = serve("good", "wrong")
    unhashed = replace(server.file, sha256=None)
    fetch(unhashed, tmp_path).unlink()
    assert (tmp_path / "data.gz.sha256").read_text() == f"{server.file.sha256}  data.gz\n"
    with pytest.raises(NoisylabError, match="differs from that of the first download"):
        fetch(unhashed, tmp_path)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_certificates_are_checked(serve, tmp_path, monkeypatch):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert"
    subject = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{command} {subject}".split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    server = serve("good", tls=tls)
    with pytest.raises(NoisylabError, match="no verified TLS connection"):
        fetch(server.file, tmp_path)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "cert"))
    assert fetch(server.file, tmp_path).read_bytes() == DATA


def test_a_terminal_gets_a_bar(serve, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    fetch(serve("good").file, tmp_path)
    assert "400.1/400.1 kB" in capsys.readouterr().err

"""Fetching models, from a stand-in for Hugging Face on the loopback interface."""

import hashlib
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import timm
from huggingface_hub import constants
from safetensors.torch import load_file, save

from noisylab.errors import NoisylabError
from noisylab.models.backbones import hub, pretrained

FIRST, SECOND = "a" * 40, "b" * 40
FILES = "config.json", "preprocessor_config.json", "model.safetensors"
TIMM = "test_resnet.r160_in1k"


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        state, (revision, name) = self.server.state, self.path.split("/")[-2:]
        state.requests.append((self.command, name, self.headers["User-Agent"]))
        commit = state.head if revision == "main" else revision
        status, headers = state.failure(self.command, name) or (200, {})
        body = state.files[commit].get(name, b"") if status == 200 else b""
        if status == 200 and not body:
            status, headers = 404, {"X-Error-Code": "EntryNotFound"}
        usual = {"X-Repo-Commit": commit, "ETag": hashlib.sha256(body).hexdigest(), "Content-Length": len(body)}
        self.send_response(status)
        for header, value in (usual | headers).items():
            self.send_header(header, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_GET = do_HEAD = answer

    def log_message(self, *_):
        pass


def point_at(port, monkeypatch):
    monkeypatch.setattr(constants, "ENDPOINT", address := f"http://127.0.0.1:{port}")
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}")


@pytest.fixture
def remote(tmp_path, monkeypatch):
    """`failure(method, name)` may give a status and headers. Pauses are recorded, and take no time."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    files = {commit: {name: f"{name} of {commit}".encode() for name in FILES} for commit in (FIRST, SECOND)}
    server.state = SimpleNamespace(head=FIRST, files=files, failure=lambda *_: None, requests=[], pauses=[])
    point_at(server.server_port, monkeypatch)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    settings = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_TELEMETRY": False}
    for name, value in (settings | {"HF_HUB_DISABLE_IMPLICIT_TOKEN": True}).items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr(time, "sleep", server.state.pauses.append)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server.state
    server.shutdown()
    server.server_close()


@pytest.fixture(params=["repository", "timm name"])
def fetch(request, tmp_path):
    if request.param == "repository":
        return lambda: hub.download("some/model", "--flag")
    return lambda: pretrained.fetch_weights(TIMM, tmp_path / "weights", "--flag")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_all_files_come_from_one_commit_and_no_telemetry_is_sent(remote):
    remote.failure = lambda *_: setattr(remote, "head", SECOND)  # The branch moves right after the first request.
    assert contents(hub.download("some/model", "--flag")) == remote.files[FIRST]
    assert not any("torch/" in agent or "agent/" in agent for *_, agent in remote.requests)


@pytest.mark.parametrize(
    ("status", "headers", "message", "pauses"),
    [
        (401, {"X-Error-Code": "GatedRepo"}, "is gated.*HF_TOKEN", []),
        (403, {"X-Error-Code": "GatedRepo"}, "is gated", []),
        (401, {"X-Error-Code": "RepoNotFound"}, "does not exist.*or it is private", []),
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "refused your token", []),
        (403, {}, "forbidden", []),
        (429, {"Retry-After": 5}, r"limits the rate.*429.*in 5 seconds", [5, 5, 8]),
        (429, {"Retry-After": 3600}, r"429.*in 3,600 seconds", []),
        (429, {"RateLimit": '"resolvers";r=0;t=200'}, r"429.*in 200 seconds", []),
        (503, {}, r"server is unavailable \(HTTP 503\)", [1, 3, 8]),
    ],
)
def test_a_refusal_names_its_cause(status, headers, message, pauses, remote, fetch):
    remote.failure = lambda *_: (status, headers)
    with pytest.raises(NoisylabError, match=f"{message}.*\n.*--flag") as caught:
        fetch()
    assert remote.pauses == pauses and "network" not in str(caught.value)


@pytest.mark.parametrize("method", ["HEAD", "GET"])
@pytest.mark.parametrize("name", FILES)
def test_a_server_error_is_retried_and_never_passes_for_a_missing_file(method, name, remote):
    remote.failure = lambda *asked: (503, {}) if asked == (method, name) else None
    with pytest.raises(NoisylabError, match="HTTP 503"):
        hub.download("some/model", "--flag")
    failures = [(429, {}), (503, {})]
    remote.failure = lambda *asked: failures.pop() if asked == (method, name) and failures else None
    assert contents(hub.download("some/model", "--flag")) == remote.files[FIRST] and not failures


def test_a_timm_name_is_fetched_after_a_server_error(remote, tmp_path):
    tensors, failures = timm.create_model(TIMM).state_dict(), [(503, {})]
    remote.files[FIRST] = {"model.safetensors": save(tensors)}
    remote.failure = lambda method, _: failures.pop() if method == "GET" and failures else None
    pretrained.fetch_weights(TIMM, tmp_path / "weights")
    assert load_file(tmp_path / "weights")["fc.weight"].equal(tensors["fc.weight"]) and not failures


def test_missing_files_are_named(remote):
    remote.files[FIRST] = {"config.json": b"{}", "pytorch_model.bin": b"weights"}
    assert contents(hub.download("old/model", "--flag")) == remote.files[FIRST]
    for name, message in (("pytorch_model.bin", "has neither model.safetensors nor"), ("config.json", "has no config")):
        del remote.files[FIRST][name]
        with pytest.raises(NoisylabError, match=message):
            hub.download(f"without/{name}", "--flag")


def test_a_mirror_may_answer_a_plain_404_for_an_optional_file(remote):
    remote.failure = lambda _, name: (404, {}) if name == "preprocessor_config.json" else None
    assert contents(hub.download("some/model", "--flag")).keys() == {"config.json", "model.safetensors"}


def test_offline_mode_is_named(remote, fetch, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(NoisylabError, match=r"offline mode is on.*HF_HUB_OFFLINE"):
        fetch()
    assert remote.requests == remote.pauses == []


def test_a_failed_connection_is_named(remote, fetch, monkeypatch):
    with socket.socket() as closed, pytest.raises(NoisylabError, match=r"connection to .* failed.*network"):
        closed.bind(("127.0.0.1", 0))
        point_at(closed.getsockname()[1], monkeypatch)
        fetch()


def test_a_model_that_was_fetched_serves_in_an_outage_and_offline(remote, monkeypatch):
    folder = hub.download("some/model", "--flag")
    remote.failure = lambda *_: (503, {})
    assert hub.download("some/model", "--flag") == folder
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert hub.download("some/model", "--flag") == folder

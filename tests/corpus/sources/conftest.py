import hashlib
import random
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
from huggingface_hub import constants

from rubert_jax.config.source import Source
from rubert_jax.corpus.sources import read_source


@pytest.fixture(autouse=True)
def private_caches(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("RUBERT_CACHE", str(folder))
    monkeypatch.setenv("TFDS_DATA_DIR", str(folder / "tfds"))


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            pytest.fail(f"the test tried to reach {host}")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="session")
def read():
    """A source's layouts and documents."""

    def read(path, **options):
        layouts, documents = set(), []
        for text in read_source(Source(path=str(path), **options)):
            layouts.add(text.layout)
            documents += text.documents
        return layouts, documents

    return read


@pytest.fixture(scope="session")
def lines(read):
    return lambda path, **options: [line for document in read(path, **options)[1] for line in document]


@pytest.fixture(scope="session")
def sentences():
    """Made-up sentences. Those that share a `topic` share some rare words."""

    def word(chance):
        return "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=6))

    def sentences(count, *, seed=0, topic=False):
        chance = random.Random(seed)
        subject = [word(chance) for _ in range(4)]
        return [
            " ".join([word(chance) for _ in range(6)] + chance.sample(subject, 2 if topic else 0) + ["hai"])
            for _ in range(count)
        ]

    return sentences


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers))
        body = server.files.get(unquote(self.path.partition("?")[0]))
        if body is None:
            self.send_error(404)
            return
        etag = f'"{hashlib.sha256(body).hexdigest()}"'
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = (
            int(wanted[1]) if wanted and server.ranges and self.headers.get("If-Range", etag) == etag else 0
        )
        if start >= len(body) > 0:
            self.send_error(416)
            return
        self.send_response(206 if start else 200)
        self.send_header("ETag", etag)
        self.send_header("Content-Type", "text/html" if body.startswith(b"<html") else "text/plain")
        self.send_header("Content-Length", len(body) - start)
        self.end_headers()
        self.wfile.write(body[start:][: server.cut_after.pop(0) if server.cut_after else None])

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Serves `files`, and hangs up after each number of bytes in `cut_after` in turn."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.cut_after, self.ranges = {}, [], [], True

    def stop(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def server():
    server = Server()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.stop()


@pytest.fixture
def empty_hub(server, monkeypatch):
    """The server, standing in for the Hub."""
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"  # fixed when the library is imported
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    return server

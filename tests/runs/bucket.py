"""A stand-in for Google Cloud Storage on loopback: flat names, whole objects, no rename and no append."""

import contextlib
import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

NAME, PRIVATE = "stand-in", "private"


class Bucket(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects = {}  # name -> (generation, bytes)
        self.uploads = []
        self.generations = itertools.count(1)
        self.unknown_requests = []
        self.lock = threading.Lock()
        self.address = f"127.0.0.1:{self.server_port}"

    @property
    def environment(self):
        """Sends gcsfs and TensorStore here, and keeps both from looking for credentials or a cloud."""
        return {
            "STORAGE_EMULATOR_HOST": f"http://{self.address}",
            "FSSPEC_GS": '{"token": "anon"}',
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # it asks a gRPC service for the bucket's kind
            "GCSFS_NO_TELEMETRY": "1",  # it asks the metadata server where it runs
            "TENSORSTORE_GCS_BACKEND": "gcs",  # or Orbax asks for the bucket's kind too
            "TENSORSTORE_GCS_HTTP_URL": f"http://{self.address}",
            "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none",
            "NO_GCE_CHECK": "true",
            # Should a later release look after all, it lands in `unknown_requests`.
            **dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"), self.address),
        }

    def put(self, name, data):
        self.objects[name] = (next(self.generations), data)

    def download(self, prefix, folder):
        for name, (_, data) in list(self.objects.items()):
            if name.startswith(f"{prefix}/"):
                file = folder / name.removeprefix(f"{prefix}/")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
        return folder

    def handle_error(self, *request):
        """Clients that get killed leave broken connections."""


@contextlib.contextmanager
def serving():
    with Bucket() as bucket:
        threading.Thread(target=bucket.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield bucket
        finally:
            bucket.shutdown()
    assert not bucket.unknown_requests


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            status, body, *headers = self._answer(url.path)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for header in (("Content-Length", len(body)), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *details):
        pass

    def _answer(self, path):
        if path.startswith("/session/"):
            return self._continue_upload(self.server.uploads[int(path.rpartition("/")[2])])
        found = re.fullmatch(r"(/upload|/download)?/storage/v1/b/([^/]+)(/o)?(?:/([^/]*))?", path)
        if not found:
            self.server.unknown_requests.append(f"{self.command} {path}")
            return _error(400)
        service, bucket, objects, name = found.groups()
        if bucket != NAME:
            return _error(401, "Anonymous caller") if bucket == PRIVATE else _error(404)
        if not objects:
            return 200, {"kind": "storage#bucket", "name": NAME}
        if service == "/upload":
            return self._upload()
        return self._object(unquote(name)) if name else self._list()

    def _describe(self, name):
        generation, data = self.server.objects[name]
        return {"bucket": NAME, "name": name, "size": str(len(data)), "generation": str(generation)}

    def _precondition_fails(self, name):
        generation = str(self.server.objects.get(name, [0])[0])
        return self.query.get("ifGenerationMatch", generation) != generation

    def _list(self):
        prefix, items, folders = self.query.get("prefix", ""), [], set()
        for name in sorted(self.server.objects):
            if name.startswith(prefix):
                head, slash, _ = name.removeprefix(prefix).partition("/")
                if slash and self.query.get("delimiter"):
                    folders.add(f"{prefix}{head}/")
                else:
                    items.append(self._describe(name))
        return 200, {"kind": "storage#objects", "items": items, "prefixes": sorted(folders)}

    def _object(self, name):
        if name not in self.server.objects:
            return _error(404)
        generation, data = self.server.objects[name]
        if self.query.get("generation", str(generation)) != str(generation):
            return _error(404)
        if self._precondition_fails(name):
            return _error(412)
        if self.command == "DELETE":
            del self.server.objects[name]
            return 204, b""
        if self.query.get("ifGenerationNotMatch") == str(generation):
            return 304, b""
        if self.query.get("alt") != "media":
            return 200, self._describe(name)
        stamp = ("x-goog-generation", generation)
        if "Range" not in self.headers:
            return 200, data, stamp
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        start, stop = int(first), min(int(last) + 1 if last else len(data), len(data))
        if start >= len(data):
            return _error(416, "Requested range not satisfiable")
        return 206, data[start:stop], stamp, ("Content-Range", f"bytes {start}-{stop - 1}/{len(data)}")

    def _upload(self):
        if self.query["uploadType"] == "media":
            return self._store(self.query["name"], self.body)
        self.server.uploads.append([self.query["name"], b""])
        return 200, b"", ("Location", f"http://{self.server.address}/session/{len(self.server.uploads) - 1}")

    def _continue_upload(self, upload):
        upload[1] += self.body
        if self.headers["Content-Range"].endswith("/*"):
            return 308, b"", ("Range", f"bytes=0-{len(upload[1]) - 1}")
        return self._store(*upload)

    def _store(self, name, data):
        if self._precondition_fails(name):
            return _error(412)
        self.server.put(name, data)
        return 200, self._describe(name)


def _error(status, message="No such object"):
    return status, {"error": {"code": status, "message": message}}

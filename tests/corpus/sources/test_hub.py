import hashlib
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rubert_jax.config.source import Source
from rubert_jax.corpus.sources import check_source, fingerprint_source
from rubert_jax.errors import RubertError

REPO, COMMIT, FOLDER = "HuggingFaceFW/fineweb-2", "a" * 40, "data/urd_Latn/train"
ROOT = f"hf://datasets/{REPO}"
PAGES = [["aaj mausam acha hai", "kal barish hogi"], ["cricket ka match shuru ho gaya"]]


def shard():
    file = io.BytesIO()
    texts = list(map("\n".join, PAGES))
    columns = {"text": texts, "id": ["<urn:uuid:1>", "<urn:uuid:2>"], "language_score": [0.9, 0.8]}
    pq.write_table(pa.table(columns | {"url": ["https://example.org/a", "https://example.org/b"]}), file)
    return file.getvalue()


SHARD = shard()
SHA256 = hashlib.sha256(SHARD).hexdigest()
ENTRY = {
    "type": "file",
    "path": f"{FOLDER}/000_00000.parquet",
    "oid": "b" * 40,
    "size": len(SHARD),
    "lfs": {"oid": SHA256, "size": len(SHARD), "pointerSize": 134},
}


@pytest.fixture
def hub(empty_hub):
    server = empty_hub
    answers = {
        "revision/main": {"id": REPO, "sha": COMMIT},
        f"paths-info/{COMMIT}": [{"type": "directory", "path": FOLDER, "oid": "c" * 40}],
        f"tree/{COMMIT}/{FOLDER}": [ENTRY],
    }
    server.files = {
        f"/api/datasets/{REPO}/{path}": json.dumps(body).encode() for path, body in answers.items()
    }
    server.files[f"/datasets/{REPO}/resolve/{COMMIT}/{ENTRY['path']}"] = SHARD
    return server


@pytest.mark.parametrize("path", [f"{ROOT}/{FOLDER}/*.parquet", f"{ROOT}/{FOLDER}/", f"hf://{REPO}/{FOLDER}"])
def test_a_hub_folder_is_read_and_then_needs_no_network(hub, read, path):
    before = fingerprint_source(Source(path=path))
    assert not any("resolve" in asked for asked, _ in hub.requests)
    assert read(path) == ({"lines"}, PAGES)
    assert hub.requests[-1][1]["Authorization"] == "Bearer hf_made_up"
    hub.stop()
    check_source(Source(path=path))
    assert (read(path)[1], fingerprint_source(Source(path=path))) == (PAGES, before)


def test_one_hub_file_is_held_to_the_hubs_own_checksum(hub, read):
    hub.files[f"/api/datasets/{REPO}/paths-info/{COMMIT}"] = json.dumps([ENTRY]).encode()
    hub.files[f"/datasets/{REPO}/resolve/{COMMIT}/{ENTRY['path']}"] = SHARD + b"!"
    with pytest.raises(RubertError, match=f"not the expected sha256:{SHA256}"):
        read(f"{ROOT}/{ENTRY['path']}")


def test_a_pinned_hub_file_needs_no_listing(hub, read):
    path = f"{ROOT}@{COMMIT}/{ENTRY['path']}"
    fingerprint_source(Source(path=path, checksum=SHA256))
    assert not hub.requests
    assert read(path, checksum=SHA256)[1] == PAGES
    assert len(hub.requests) == 1


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (f"{ROOT}x/a.txt", "answered 404"),
        (f"{ROOT}/{FOLDER}/*.csv", "no file matches"),
        ("hf://x", "OWNER/NAME"),
    ],
)
def test_a_wrong_hub_path_gets_one_clear_line(hub, path, message):
    with pytest.raises(RubertError, match=message):
        check_source(Source(path=path))


def test_no_network_gets_one_clear_line(hub):
    hub.stop()
    with pytest.raises(RubertError, match="is there a network"):
        check_source(Source(path=f"{ROOT}/{FOLDER}"))

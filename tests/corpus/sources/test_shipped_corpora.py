"""The shipped configs' corpora, from the download to the report, with made-up files on a local server."""

import hashlib
import io
import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rubert_jax
from rubert_jax.config.loading import load_config
from rubert_jax.errors import RubertError

PAPER_HOST = "https://raw.githubusercontent.com"
PAPER_SOURCES = load_config("paper-bilingual").corpus.sources


def blob_id(content):
    return "git:" + hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


@pytest.fixture
def prepare(minute_config, tmp_path):
    def prepare(config, sources=None):
        small = {"model.source": minute_config.parent, "model.from_scratch": True, "examples.length": 32}
        settings = {"output": tmp_path / "run", **small, **({"corpus.sources": sources} if sources else {})}
        rubert_jax.prepare(config, settings)
        return json.loads((tmp_path / "run" / "corpus.json").read_text())

    return prepare


@pytest.mark.parametrize("config", ["paper-bilingual", "paper-multilingual", "paper-monolingual"])
def test_the_papers_six_corpora_are_pinned_joined_and_cleaned_its_way(config, server, sentences, prepare):
    sources = []
    for seed, source in enumerate(load_config(config).corpus.sources):
        assert "/fcbd179042b460656149a7cfd479e8994365b3e5/" in source.path
        assert all(file.checksum for file in source.parts or [source])
        body = "\n".join(f"اور {line} !" for line in sentences(64, seed=seed)).encode()
        path = source.path.removeprefix(PAPER_HOST)
        local = source.model_dump() | {"path": server.url + path}
        files = {f"{path}/{part['path']}": part for part in local["parts"]} or {path: local}
        cuts = [*range(len(files)), None]  # inside the first line's Urdu letters
        for (name, file), start, end in zip(files.items(), cuts, cuts[1:], strict=False):
            server.files[name], file["checksum"] = body[start:end], blob_id(body[start:end])
        sources.append(local)
    report = prepare(config, sources)
    assert report["cleaning"] == "paper"
    assert [(source["sentences"], source["words"]) for source in report["sources"]] == [(64, 64 * 7)] * 6


@pytest.mark.parametrize("source", PAPER_SOURCES[:3], ids=lambda source: source.name)
def test_the_papers_checksums_match_its_released_files(server, lines, data_folder, source):
    path = source.path.removeprefix(PAPER_HOST)
    server.files[path] = (data_folder / "raw" / path.rpartition("/")[2]).read_bytes()
    assert len(lines(server.url + path, checksum=source.checksum)) > 1000


def test_base_reads_fineweb_from_the_hub_and_only_the_pinned_file(empty_hub, sentences, prepare):
    (source,) = load_config("base").corpus.sources
    repo, file = re.fullmatch(r"hf://(.+/fineweb-2)@([0-9a-f]{40}/data/urd_Latn/.+)", source.path).groups()
    pages, shard = ["\n".join(sentences(3, seed=seed)) for seed in range(20)], io.BytesIO()
    pq.write_table(pa.table({"text": pages, "url": [f"https://example.org/{n}" for n in range(20)]}), shard)
    empty_hub.files[f"/{repo}/resolve/{file}"] = shard.getvalue()
    with pytest.raises(RubertError, match=f"not the expected {source.checksum}"):
        prepare("base")
    checksum = hashlib.sha256(shard.getvalue()).hexdigest()
    total = prepare("base", [{"path": source.path, "checksum": checksum}])["total"]
    assert (total["documents"], total["sentences"]) == (20, 60)


def test_base_without_a_network_says_so(empty_hub, prepare):
    empty_hub.stop()
    with pytest.raises(RubertError, match=r"cannot reach .*urd_Latn.*is there a network"):
        prepare("base")

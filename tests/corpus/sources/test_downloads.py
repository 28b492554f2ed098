import hashlib
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from rubert_jax.config.corpus import CorpusConfig, VocabularyConfig
from rubert_jax.config.source import Source, without_secrets
from rubert_jax.corpus.sources import check_source, fingerprint_source
from rubert_jax.corpus.sources.downloads import cache_folder
from rubert_jax.data.preparation import describe_inputs
from rubert_jax.errors import RubertError

LINES = [f"yeh line نمبر {number} hai" for number in range(1000)]
BODY = "\n".join(LINES).encode()
SHA256 = f"sha256:{hashlib.sha256(BODY).hexdigest()}"


def blob_id(content):
    return "git:" + hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


@pytest.fixture
def url(server):
    server.files["/a.txt"] = BODY
    return f"{server.url}/a.txt"


@pytest.mark.parametrize("checksum", [SHA256, blob_id(BODY), None])
def test_a_download_is_cached_and_then_needs_no_network(server, url, lines, checksum):
    source = Source(path=url, checksum=checksum)
    before = fingerprint_source(source)
    assert lines(url, checksum=checksum) == LINES
    assert len(server.requests) == 1
    server.stop()
    check_source(source)
    assert (lines(url, checksum=checksum), fingerprint_source(source)) == (LINES, before)


def test_a_pinned_url_has_its_local_copys_fingerprint_with_no_request(server, url, tmp_path):
    (tmp_path / "copy.txt").write_bytes(BODY)
    local = fingerprint_source(Source(path=str(tmp_path / "copy.txt")))
    assert fingerprint_source(Source(path=url, checksum=SHA256)) == local
    assert not server.requests


@pytest.mark.parametrize("checksum", [SHA256, None])
def test_a_download_resumes_within_a_run_and_in_the_next(server, url, lines, checksum):
    server.cut_after = [1000, 500, 0, 0, 0]
    with pytest.raises(RubertError, match="broke off at 1,500 bytes"):
        lines(url, checksum=checksum)
    assert lines(url, checksum=checksum) == LINES
    assert server.requests[-1][1]["Range"] == "bytes=1500-"


def test_a_server_that_ignores_ranges_gives_the_whole_file_once(server, url, lines):
    server.cut_after, server.ranges = [1000], False
    assert lines(url, checksum=SHA256) == LINES


def test_a_file_that_changed_between_attempts_is_not_spliced(server, url, lines):
    server.cut_after = [1000, 0, 0, 0]
    with pytest.raises(RubertError):
        lines(url)
    server.files["/a.txt"] = BODY.upper()
    assert lines(url) == [line.upper() for line in LINES]


def test_a_wrong_checksum_is_refused_and_nothing_is_kept(server, url, lines):
    server.files["/a.txt"] = BODY.upper()
    with pytest.raises(RubertError, match=f"not the expected {SHA256}"):
        lines(url, checksum=SHA256)
    server.files["/a.txt"] = BODY
    assert lines(url, checksum=SHA256) == LINES


def test_readers_at_once_share_one_download(server, url, lines):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lines, [url] * 4)) == [LINES] * 4
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("name", "message"), [("gone.txt", "404"), ("page", "a web page"), ("offline", "is there a network")]
)
def test_a_failure_is_one_line_without_the_urls_secrets(server, name, message):
    server.files["/page"] = b"<html>"
    if name == "offline":
        server.stop()
    source = Source(path=server.url.replace("//", "//ali:SECRET@") + f"/{name}?token=SECRET")
    with pytest.raises(RubertError, match=message) as caught:
        check_source(source)
    assert "\n" not in str(caught.value)
    assert "SECRET" not in "".join(traceback.format_exception(caught.value)) + source.label


@pytest.mark.parametrize("login", ["", "token@", "ali:p@ss@", "ali:pa/ss@", "ali:pa#ss@"])
def test_only_the_secrets_are_taken_out_of_a_url(login):
    assert without_secrets(f"https://{login}example.org/a.txt?sig=1#x") == "https://example.org/a.txt"
    assert without_secrets("https://example.org:8080/pkg@1/a.txt") == "https://example.org:8080/pkg@1/a.txt"


def test_a_missing_file_is_reported_before_anything_is_downloaded(url, tmp_path):
    with pytest.raises(RubertError, match=r"absent\.txt"):
        describe_inputs(CorpusConfig(sources=[url, str(tmp_path / "absent.txt")]), VocabularyConfig())
    assert not list(cache_folder().iterdir())

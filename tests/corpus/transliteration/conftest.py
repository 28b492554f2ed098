import pytest

from rubert_jax.corpus.transliteration import Transliterator


@pytest.fixture(scope="session")
def built_in():
    return Transliterator.load()


@pytest.fixture
def save(tmp_path):
    def save(content, name="file.tsv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return save

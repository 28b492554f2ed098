"""Files of a Hub data set, by `hf://datasets/OWNER/NAME[@REVISION]/PATH`."""

import hashlib
import json
import os
import re
import tempfile
from urllib.parse import unquote

from huggingface_hub import HfApi, constants, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils import build_hf_headers

from rubert_jax.corpus.sources.downloads import CONNECT_SECONDS, cache_folder, url_file
from rubert_jax.corpus.sources.files import File, split_glob
from rubert_jax.errors import RubertError

_PATH = re.compile(
    r"hf://(?:datasets/)?(?P<repo>[\w.-]+/[\w.-]+)"
    r"(?:@(?P<revision>refs/(?:convert|pr)/\w+|[^/]+))?(?:/(?P<inside>.*))?"
)


def hub_file(path: str, checksum: str) -> File:
    """A pinned file needs no listing, and so no network until it is read."""
    repo, revision, inside = _parse(path)
    if not inside or split_glob(inside)[1]:
        raise RubertError(f"{path}: a `checksum` belongs to one file; pin a folder with @REVISION")
    return _file(repo, revision, inside, checksum)


def hub_files(path: str) -> dict[str, File]:
    """Every file below a folder by its relative name, or a single file under the name ""."""
    repo, revision, inside = _parse(path)
    # Kept like a download, so that a run reads the same files with no network and after the data set changes.
    saved = cache_folder() / f"hub-{hashlib.sha256(f'{constants.ENDPOINT} {path}'.encode()).hexdigest()}.json"
    if saved.exists():
        commit, checksums = json.loads(saved.read_text())
    else:
        commit, checksums = _ask_hub(path, repo, revision, inside)
        if checksums:
            with tempfile.NamedTemporaryFile("w", dir=saved.parent, delete=False) as unfinished:
                json.dump([commit, checksums], unfinished)
            os.replace(unfinished.name, saved)
    return {
        name.removeprefix(inside).lstrip("/"): _file(repo, commit, name, checksum)
        for name, checksum in checksums.items()
    }


def _parse(path: str) -> tuple[str, str, str]:
    found = _PATH.fullmatch(path)
    if not found:
        raise RubertError(f"{path}: write a Hub path as hf://datasets/OWNER/NAME/FILE, FOLDER or GLOB")
    return found["repo"], unquote(found["revision"] or "main"), (found["inside"] or "").strip("/")


def _file(repo: str, revision: str, name: str, checksum: str) -> File:
    url = hf_hub_url(repo, name, repo_type="dataset", revision=revision)
    return url_file(url, checksum, name=f"hf://datasets/{repo}/{name}", headers=build_hf_headers())


def _ask_hub(path: str, repo: str, revision: str, inside: str) -> tuple[str, dict[str, str]]:
    api = HfApi()
    try:
        info = api.dataset_info(repo, revision=revision, expand=["sha"], timeout=CONNECT_SECONDS)
        commit = info.sha or revision
        entries = api.get_paths_info(repo, inside, repo_type="dataset", revision=commit) if inside else []
        if not inside or any(not isinstance(entry, RepoFile) for entry in entries):
            entries = list(
                api.list_repo_tree(repo, inside or None, recursive=True, repo_type="dataset", revision=commit)
            )
    except HfHubHTTPError as error:
        raise RubertError(
            f"{path}: the Hub answered {error.response.status_code}; "
            "check the name and revision, and set HF_TOKEN if the data set is private or gated"
        ) from None
    except Exception as error:  # huggingface_hub's HTTP library, and so its errors, vary with its version
        raise RubertError(f"cannot reach {path} ({type(error).__name__}): is there a network?") from None
    files = [entry for entry in entries if isinstance(entry, RepoFile)]
    return commit, {
        file.path: f"sha256:{file.lfs.sha256}" if file.lfs else f"git:{file.blob_id}" for file in files
    }

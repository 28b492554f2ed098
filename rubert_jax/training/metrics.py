"""metrics.jsonl and TensorBoard events."""

import contextlib
import json
import tempfile

from etils import epath
from tensorboardX import SummaryWriter

from rubert_jax import storage


class MetricsLog(contextlib.AbstractContextManager):
    """Has each logged step once: lines after `start`, the step that the run resumes from, are dropped."""

    def __init__(self, folder: epath.Path, start: int) -> None:
        self._file, self._events = folder / "metrics.jsonl", folder / "tensorboard"
        self._remote = storage.is_remote(folder)
        lines = self._file.read_text().splitlines(keepends=True) if self._file.exists() else []
        self._lines = [line for line in lines if _step_of(line) <= start]
        storage.write_whole(self._file, "".join(self._lines))
        self._local_events = epath.Path(tempfile.mkdtemp()) if self._remote else self._events
        self._board = SummaryWriter(str(self._local_events), purge_step=start + 1, flush_secs=10)

    def __exit__(self, *exception: object) -> None:
        self._board.close()
        self.upload()
        if self._remote:
            storage.remove(self._local_events)

    def write(self, step: int, values: dict[str, float]) -> None:
        self._lines.append(json.dumps({"step": step, **values}) + "\n")
        if not self._remote:
            with self._file.open("a") as file:
                file.write(self._lines[-1])
        for name, value in values.items():
            self._board.add_scalar(name, value, step)

    def upload(self) -> None:
        """An object store cannot append, so it gets whole files: before each checkpoint and at the end."""
        if self._remote:
            storage.write_whole(self._file, "".join(self._lines))
            storage.copy_tree(self._local_events, self._events)


def _step_of(line: str) -> float:
    """Infinite for the line that a killed run left unfinished."""
    return json.loads(line)["step"] if line.endswith("}\n") else float("inf")

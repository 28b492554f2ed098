"""Which checkpoints a folder holds, and which is best. This module loads neither JAX nor Orbax.

STEP/ counts only while there is no STEP.unfinished beside it. That file is made before a checkpoint is
written or deleted and removed after, so nothing depends on a rename, which an object store lacks.
"""

import contextlib

from etils import epath
from pydantic import BaseModel, ValidationError

from rubert_jax import storage
from rubert_jax.errors import RubertError

_UNFINISHED = ".unfinished"


class Damaged(RubertError):
    """A checkpoint does not hold what was saved in it."""


class Notes(BaseModel):
    """STEP/notes.json."""

    window: list[dict[str, float]] = []  # the losses of the steps since the last logged one
    cost: float | None = None  # the validation score, lower being better; a stop's checkpoint has none
    checksums: dict[str, int] = {}


class Shelf:
    def __init__(self, folder: epath.Path) -> None:
        self.folder = folder

    def path(self, step: int) -> epath.Path:
        return self.folder / str(step)

    def steps(self) -> list[int]:
        names = {child.name for child in storage.children(self.folder)}
        return sorted(int(name) for name in names if name.isdecimal() and name + _UNFINISHED not in names)

    def notes(self, step: int) -> Notes:
        return Notes.model_validate_json((self.path(step) / "notes.json").read_bytes())

    def write_notes(self, step: int, notes: Notes) -> None:
        storage.write_whole(self.path(step) / "notes.json", notes.model_dump_json() + "\n")

    def ranked(self, *, best_first: bool) -> list[int]:
        """Newest first or, with `best_first`, those that have a score ahead of the others."""
        steps, costs = self.steps()[::-1], {}
        for step in steps if best_first else []:
            with contextlib.suppress(FileNotFoundError, ValidationError):  # reading it names the damage
                if (cost := self.notes(step).cost) is not None:
                    costs[step] = cost
        return sorted(costs, key=costs.__getitem__) + [step for step in steps if step not in costs]

    def begin(self, step: int) -> None:
        self._mark(step).touch()
        self.path(step).mkdir(exist_ok=True)

    def commit(self, step: int, notes: Notes) -> None:
        self.write_notes(step, notes)
        (self.path(step) / "commit_success.txt").touch()  # Orbax's own readers ask for it
        self._mark(step).unlink()

    def rotate(self, keep: int) -> None:
        """Leaves the `keep` newest, and the best."""
        best = self.ranked(best_first=True)[0]
        for step in self.steps()[:-keep]:
            if step != best:
                self._mark(step).touch()
        self.sweep()

    def sweep(self) -> None:
        """Deletes what is unfinished. Nobody may be writing."""
        for mark in storage.children(self.folder):
            if mark.suffix == _UNFINISHED and mark.stem.isdecimal():
                storage.remove(mark.with_suffix(""))
                mark.unlink()

    def set_aside(self, step: int) -> str:
        place = storage.free_name(self.folder.parent / "damaged-checkpoints" / str(step))
        storage.move(self.path(step), place)
        return str(place)

    def _mark(self, step: int) -> epath.Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder / f"{step}{_UNFINISHED}"

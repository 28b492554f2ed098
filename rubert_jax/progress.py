"""Progress on standard error: a bar on a terminal, plain lines anywhere else."""

import logging
import sys
import time
from typing import Any

from tqdm import tqdm

log = logging.getLogger("rubert_jax")

SECONDS_BETWEEN_LINES = 10


class Progress(tqdm):
    """A tqdm bar that follows the package's log level and never redraws a line in a file or a pipe."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._last_line = time.monotonic()
        if not self._on_terminal:
            options["bar_format"] = (
                "{desc}: {n_fmt}/{total_fmt} {unit} [{elapsed}, {remaining} left{postfix}]"
            )
            if not args and options.get("total") is None:
                options["bar_format"] = "{desc}: {n_fmt} {unit} [{elapsed}{postfix}]"
        options |= {"disable": not log.isEnabledFor(logging.INFO), "leave": False}
        super().__init__(*args, **options)

    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        if self._on_terminal:
            return super().display(msg, pos)
        if msg is None and time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            log.info("%s", self)
        return False

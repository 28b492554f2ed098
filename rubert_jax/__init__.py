"""Teach BERT Roman Urdu. The names below load on first use, so importing the package costs nothing."""

import importlib
from typing import TYPE_CHECKING, Any

from rubert_jax.errors import RubertError, Stopped

if TYPE_CHECKING:
    from rubert_jax.api import (
        Config,
        Source,
        evaluate,
        export,
        fill_mask,
        finetune,
        load_config,
        plan,
        predict,
        predict_file,
        prepare,
        report,
        reproduce,
        run,
        transliterate,
    )

__all__ = [
    "Config",
    "RubertError",
    "Source",
    "Stopped",
    "evaluate",
    "export",
    "fill_mask",
    "finetune",
    "load_config",
    "plan",
    "predict",
    "predict_file",
    "prepare",
    "report",
    "reproduce",
    "run",
    "transliterate",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module("rubert_jax.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

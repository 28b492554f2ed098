"""What a local folder holds, for the trainer that reads it and for the launcher that sends it."""

from pathlib import Path


def files_below(path: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """Without hidden files, and through links but not in circles. Unlike glob, it fails if it cannot read."""
    if not path.is_dir():
        return [path] if path.is_file() else []
    if (real := path.resolve()) in above:
        return []
    children = (child for child in sorted(path.iterdir()) if not child.name.startswith((".", "__pycache__")))
    return [file for child in children for file in files_below(child, above | {real})]

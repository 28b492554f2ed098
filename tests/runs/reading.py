"""What a run left in its folder."""

import json

TIMINGS = ("tokens_per_second", "share_of_peak")
LOGGED_STEPS = [1, 2, 4, 6, 8, 10, 12]


def metrics(run):
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [{name: value for name, value in line.items() if name not in TIMINGS} for line in lines]


def weights(run, export="export"):
    return (run / export / "model.safetensors").read_bytes()


def saved(run):
    return sorted((path.name for path in (run / "checkpoints").iterdir()), key=lambda name: (len(name), name))


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flip_bytes(folder):
    """All through the files of values, which Orbax fills in no fixed order. Their sizes stay."""
    large = [path for path in folder.rglob("*") if path.name != "_METADATA" and path.stat().st_size > 20_000]
    assert large
    for file in large:
        data = bytearray(file.read_bytes())
        for place in range(100, len(data) - 100, 997):
            data[place] ^= 1
        file.write_bytes(data)

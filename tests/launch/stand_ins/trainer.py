"""Stands in for `rubert run`, with its exit statuses. It runs until the test writes $CLOUD/exit-WORKER."""

import json
import os
import signal
import sys
import time
from pathlib import Path

cloud, worker = Path(os.environ["CLOUD"]), os.environ.get("RUBERT_PROCESS_ID", "0")


def record(event, **details):
    with (cloud / "events.jsonl").open("a") as events:
        events.write(json.dumps({"event": event, "worker": worker, **details}) + "\n")


def save_and_exit(*_):
    record("saved")
    sys.exit(75)


signal.signal(signal.SIGTERM, save_and_exit)
print(f"training with token {os.environ.get('HF_TOKEN')}")
files = {str(path): path.read_text() for path in Path("inputs").rglob("*") if path.is_file()}
record(
    "started",
    arguments=sys.argv[1:],
    config=Path(sys.argv[2]).read_text(),
    environment=dict(os.environ),
    files=files,
    process=os.getpid(),
)
order = cloud / f"exit-{worker}"
while not (order.exists() and order.read_text()):
    time.sleep(0.05)
print(f"last words of {worker}")
sys.exit(int(order.read_text()))

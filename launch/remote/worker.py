"""The launcher's agent on one worker: starts the job detached, reports on it and stops it.

This file is copied to the worker alone and run by the system's Python, which may be as old as 3.8.
It keeps its state in the folder that it lies in. gcloud repeats a command after a dropped connection,
so each command here is safe to repeat, and none exits with 255.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import IO, Any

JOB, ENDED, STOP, LOG = Path("job.json"), Path("ended.json"), Path("stop.json"), Path("job.log")
SECRETS = Path("secrets.json")
REPORT_MARK = "rubert-launch-report:"
LOG_CHUNK_BYTES = 1 << 18
INSTALL_TRIES = 3
PR_SET_PDEATHSIG = 1


def read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text()) if path.exists() else {}


def write(path: Path, content: dict[str, Any]) -> None:
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(content))
    draft.replace(path)


def is_running() -> bool:
    """The runner holds this lock for as long as it lives, which a stored process id cannot promise."""
    with open("job.lock", "a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def start(attempt: str, *variables: str) -> None:
    with open("start.lock", "a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        bundle = Path(f"{attempt}.tar.gz")
        if read(JOB).get("attempt") != attempt and not is_running():
            for folder in ("code", "inputs"):
                shutil.rmtree(folder, ignore_errors=True)
            subprocess.run(["tar", "-xzf", bundle], check=True)
            for stale in (ENDED, STOP):
                stale.unlink(missing_ok=True)
            if LOG.exists():
                LOG.replace("previous.log")
            with open("job.lock", "a") as lock, LOG.open("ab") as log:
                fcntl.flock(lock, fcntl.LOCK_EX)
                write(JOB, {**read(Path("request.json")), "attempt": attempt})
                subprocess.Popen(
                    [sys.executable, "worker.py", "run"],
                    env={**os.environ, **dict(variable.split("=", 1) for variable in variables)},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,
                )
        for upload in Path().glob("*.tar.gz"):  # each holds the secrets, even one that was never started
            upload.unlink()


def stop(grace_seconds: str, reason: str) -> None:
    """Only leaves a note for the runner, so a process that is not the job is never signalled."""
    if is_running():
        earlier = read(STOP)
        kill_at = earlier.get("kill_at", time.time() + float(grace_seconds))
        write(STOP, {"kill_at": kill_at, "by_user": reason == "user" or earlier.get("by_user", False)})


def report(attempt: str, offset: str) -> None:
    """Prints the job's state, and its log: from `offset` if this is still `attempt`, or else from the top."""
    running, job = is_running(), read(JOB)
    position, chunk, size = 0, b"", 0
    if LOG.exists():
        size = LOG.stat().st_size
        if attempt == job.get("attempt"):
            position = int(offset)
        with LOG.open("rb") as log:
            log.seek(position)
            chunk = log.read(LOG_CHUNK_BYTES)
        chunk = chunk[: chunk.rfind(b"\n") + 1] or chunk
    state = {
        "running": running,
        "attempt": job.get("attempt", ""),
        "fingerprint": job.get("fingerprint", ""),
        "stopped_by_user": read(STOP).get("by_user", False),
        "log": chunk.decode(errors="replace"),
        "offset": position + len(chunk),
        "more": position + len(chunk) < size,
    }
    print(REPORT_MARK + json.dumps({**state, **read(ENDED)}))


def run() -> None:
    # At a shutdown the job gets a SIGTERM of its own, and this process must live to record how it ended.
    signal.signal(signal.SIGTERM, lambda *_: None)
    job, secrets = read(JOB), read(SECRETS)
    SECRETS.unlink()
    heartbeat = Path(tempfile.gettempdir(), f"rubert-launch-{job['name']}.heartbeat")

    def step(command: list[str]) -> int:
        return supervise(command, secrets, heartbeat)

    print("Installing rubert-jax", flush=True)
    if any(not STOP.exists() and step(["sh", "install.sh", job["extra"]]) == 0 for _ in range(INSTALL_TRIES)):
        remove_stale_tpu_lock()
        status = step(["venv/bin/rubert", "run", "config.yaml"])
    elif STOP.exists():
        status = -signal.SIGTERM
    else:
        print(f"The installation failed {INSTALL_TRIES} times", flush=True)
        status = 1
    interrupted = STOP.exists()
    if job["logs"]:
        copy = f"{job['logs']}/{job['attempt']}-{Path.cwd().name}-exit-{status}.log"
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(["gcloud", "storage", "cp", LOG, copy], capture_output=True, timeout=60)
    write(ENDED, {"status": status, "interrupted": interrupted})


def supervise(command: list[str], secrets: dict[str, str], heartbeat: Path) -> int:
    """Runs `command` until it ends or a stop is asked for, and tells the watchdog that work goes on."""
    process = subprocess.Popen(
        command,
        env={**os.environ, **secrets, "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        # Were this process killed, nobody could stop the job any more.
        preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
    )
    copier = threading.Thread(target=copy_to_log, args=(process.stdout, secrets), daemon=True)
    copier.start()
    asked = False
    while process.poll() is None:
        with contextlib.suppress(OSError):  # on a shared host it may be another user's
            heartbeat.touch()
        if STOP.exists() and not asked:
            asked = True
            process.terminate()
        elif asked and time.time() > read(STOP)["kill_at"]:
            process.kill()
        time.sleep(0.1)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)  # a child left behind could hold the TPU
    copier.join(timeout=10)
    return process.returncode


def copy_to_log(output: IO[bytes], secrets: dict[str, str]) -> None:
    # Values as short as "1" or "true" are switches, and masking them would garble the log.
    pieces = ((name, piece.strip()) for name, value in secrets.items() for piece in value.splitlines())
    hidden = {piece.encode(): f"${name}".encode() for name, piece in pieces if len(piece) >= 8}
    for line in output:
        for value, name in hidden.items():
            line = line.replace(value, name)
        with contextlib.suppress(OSError):  # a full disk must not block the job on its pipe
            os.write(sys.stdout.fileno(), line)


def remove_stale_tpu_lock() -> None:
    """A killed process can leave libtpu's lock file behind. One that is still held stays."""
    path = Path(tempfile.gettempdir(), "libtpu_lockfile")
    with contextlib.suppress(OSError), path.open("r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        path.unlink()


if __name__ == "__main__":
    os.chdir(Path(__file__).resolve().parent)
    commands: dict[str, Any] = {"start": start, "stop": stop, "report": report, "run": run}
    commands[sys.argv[1]](*sys.argv[2:])

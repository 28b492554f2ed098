import json
import runpy
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

STAND_INS = Path(__file__).parent / "stand_ins"
CHECKOUT = Path(__file__).parents[2]
PYTHON = f"{shlex.quote(sys.executable)} -S"
# All that is on the PATH beside the stand-ins, so that no real gcloud or ssh is in reach.
TOOLS = ("bash", "cat", "date", "gzip", "mkdir", "sed", "sh", "stat", "tar", "timeout")
stand_in = runpy.run_path(str(STAND_INS / "cloud.py"))


class Launcher:
    """One `python -m launch`."""

    def __init__(self, arguments, environment, folder, log):
        self.log = log
        with log.open("w") as output:
            command = [shutil.which("env"), "--default-signal=HUP"]  # even if the tests run under nohup
            command += [sys.executable, "-m", "launch", arguments[0], "--poll-seconds=0.1", *arguments[1:]]
            self.process = subprocess.Popen(
                command, cwd=folder, env=environment, stdout=output, stderr=output
            )

    @property
    def output(self):
        return self.log.read_text()

    def ends(self, status, saying=""):
        assert self.process.wait(timeout=600) == status, self.output
        assert saying in self.output and "Traceback" not in self.output, self.output
        return self.output


class Cloud:
    """A pretend Google Cloud in a folder, and the user's computer that talks to it."""

    def __init__(self, folder):
        self.folder, self.home, self.bucket = folder, folder / "home", folder / "buckets" / "bucket"
        self.launchers = []
        for path in (self.home, self.bucket, folder / "faults", folder / "bin", folder / "tmp"):
            path.mkdir(parents=True)
        (self.home / "job.yaml").write_text("extends: quickstart\noutput: gs://bucket/run\n")
        for tool in TOOLS:
            (folder / "bin" / tool).symlink_to(shutil.which(tool))
        for tool in ("gcloud", "ssh", "scp", "uv"):
            self.install(tool, f'exec {PYTHON} {shlex.quote(str(STAND_INS / "cloud.py"))} {tool} "$@"')
        self.install("trainer", f'exec {PYTHON} {shlex.quote(str(STAND_INS / "trainer.py"))} "$@"')
        self.install("python3", f'exec {PYTHON} "$@"')
        self.install("sleep", f"exec {shutil.which('sleep')} 0.2")
        self.install("hostname", "echo 127.0.0.1 172.17.0.1")
        self.install("tee", "cat")  # the start-up script must not change this machine's kernel settings
        self.environment = {
            "PATH": str(folder / "bin"),
            "CLOUD": str(folder),
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "PYTHONPATH": str(CHECKOUT),
        }

    def install(self, name, script):
        (self.folder / "bin" / name).unlink(missing_ok=True)  # never write through a link to a real tool
        (self.folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def launch(self, *arguments, **variables):
        log = self.folder / f"launcher-{len(self.launchers)}.txt"
        self.launchers.append(Launcher(arguments, self.environment | variables, self.home, log))
        return self.launchers[-1]

    def rent(self, *arguments, tpu="v5litepod-4", **variables):
        return self.launch("run", "urdu", "job.yaml", f"--tpu={tpu}", "--spot", *arguments, **variables)

    def fault(self, name, on=True):
        path = self.folder / "faults" / name
        path.touch() if on else path.unlink()

    def slices(self):
        with stand_in["slices"](self.folder) as state:
            return state

    def add_slice(self, workers=1, **fields):
        with stand_in["slices"](self.folder) as state:
            state["urdu"] = stand_in["new_slice"](workers, **fields)

    def preempt(self, node=None, queue="SUSPENDED", initiator="SERVICE"):
        with stand_in["slices"](self.folder) as state:
            state["urdu"].update(node=node, queue=queue and {"state": queue, "stateInitiator": initiator})
            stand_in["power_off"](self.folder / "machines" / "urdu")

    def end_job(self, *statuses):
        for worker, status in enumerate(statuses):
            (self.folder / f"exit-{worker}").write_text("" if status is None else str(status))

    def events(self, kind):
        return [event for event in self._lines("events.jsonl") if event["event"] == kind]

    def calls(self, *words, on_worker=False):
        commands = [call["command"] for call in self._lines("calls.jsonl") if call["on_worker"] == on_worker]
        return [command for command in commands if all(word in command for word in words)]

    def wait_for(self, condition):
        deadline = time.monotonic() + 600
        while not condition():
            assert time.monotonic() < deadline, [launcher.output for launcher in self.launchers]
            time.sleep(0.05)

    def wait_for_starts(self, count):
        launcher = self.launchers[-1]
        self.wait_for(lambda: len(self.events("started")) >= count or launcher.process.poll())
        assert len(self.events("started")) >= count, launcher.output

    def _lines(self, name):
        text = (self.folder / name).read_text() if (self.folder / name).exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]


@pytest.fixture
def cloud(tmp_path):
    if sys.platform != "linux":
        pytest.skip("workers are Linux machines")
    cloud = Cloud(tmp_path)
    yield cloud
    for launcher in cloud.launchers:
        launcher.process.kill()
        launcher.process.wait()
    stand_in["power_off"](tmp_path / "machines")

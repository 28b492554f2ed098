"""Stand-ins for gcloud, ssh, scp and uv. A worker is a folder and some local processes.

Called as `cloud.py TOOL ARGUMENT...`, with the state in the folder $CLOUD. The flags are those of
gcloud's generally available commands, and any other is rejected. A file in $CLOUD/faults turns a fault on.
"""

import argparse
import contextlib
import fcntl
import glob
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

CLOUD = Path(os.environ.get("CLOUD", "."))
SSH = "worker= internal-ip plain dry-run ssh-key-file= strict-host-key-checking="
# "name=" takes a value, and "name!" must be given.
FLAGS = {
    "queued-resources create": "node-id! accelerator-type! runtime-version! spot reserved guaranteed labels= "
    "service-account= scopes= network= subnetwork= internal-ips tags= metadata= metadata-from-file= "
    "valid-until-duration= valid-until-time= valid-after-duration= valid-after-time= async",
    "queued-resources describe": "",
    "queued-resources delete": "force async",
    "tpu-vm describe": "",
    "tpu-vm ssh": f"command! ssh-flag= {SSH}",
    "tpu-vm scp": f"recurse compress scp-flag= {SSH}",
}
WORKERS = {"v5litepod-4": 1, "v4-16": 2, "v5litepod-16": 4}


def fault(name, once=False):
    path = CLOUD / "faults" / name
    with contextlib.suppress(FileNotFoundError):
        path.unlink() if once else path.stat()
        return True
    return False


def fail(message):
    sys.exit(f"ERROR: (gcloud) {message}")


@contextlib.contextmanager
def slices(cloud):
    with (cloud / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        path = cloud / "slices.json"
        state = json.loads(path.read_text()) if path.exists() else {}
        yield state
        path.with_suffix(".new").write_text(json.dumps(state))
        path.with_suffix(".new").replace(path)


def processes_on(machines):
    """Every process that a stand-in worker starts inherits that worker's folder as $MACHINE."""
    for environment in glob.glob("/proc/[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if f"\0MACHINE={machines}/".encode() in b"\0" + Path(environment).read_bytes():
                yield int(Path(environment).parent.name)


def power_off(machines):
    while running := set(processes_on(machines)) - {os.getpid()}:
        for process in running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
    shutil.rmtree(machines, ignore_errors=True)


def on_machine(machine, command, **variables):
    """Like a real login, it passes on nothing of the caller's environment."""
    (machine / "tmp").mkdir(parents=True, exist_ok=True)
    kept = {name: os.environ[name] for name in ("PATH", "CLOUD")}
    place = {"HOME": str(machine), "TMPDIR": str(machine / "tmp"), "MACHINE": f"{machine}/"}
    return subprocess.run(
        command, cwd=machine, env=kept | place | variables, start_new_session=True
    ).returncode


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def new_slice(workers, **fields):
    return {"workers": workers, "port": free_port(), "node": "READY", "queue": None, "labels": {}, **fields}


def gcloud(arguments):
    if fault("offline") and "MACHINE" not in os.environ:
        fail("There was a problem refreshing your current auth tokens: network is unreachable")
    match arguments:
        case ["config", "get-value", setting]:
            return print({"project": "my-project", "compute/zone": "us-west4-a"}[setting])
        case ["storage", "ls", url]:
            found = glob.glob(url.replace("gs://", f"{CLOUD}/buckets/"))
            return print("\n".join(found)) if found else fail(f"{url} not found: 404.")
        case ["storage", "cp", source, url]:
            target = Path(url.replace("gs://", f"{CLOUD}/buckets/"))
            target.parent.mkdir(exist_ok=True)
            target.write_bytes(Path(source).read_bytes())
        case ["compute", "tpus", kind, verb, *rest] if f"{kind} {verb}" in FLAGS:
            parser = argparse.ArgumentParser(prog="gcloud", allow_abbrev=False)
            parser.add_argument("names", nargs="+" if verb == "scp" else 1)
            for flag in f"project! zone! format= quiet {FLAGS[f'{kind} {verb}']}".split():
                action = "store" if flag[-1] in "=!" else "store_true"
                parser.add_argument(f"--{flag.rstrip('=!')}", action=action, required=flag[-1] == "!")
            options = parser.parse_args(rest)
            return reach(verb, options) if verb in ("ssh", "scp") else manage(kind, verb, options)
        case _:
            fail(f"Invalid choice: {arguments}")


def manage(kind, verb, options):
    name = options.names[0]
    if verb == "delete" and "MACHINE" in os.environ and fault("workers-may-not-delete"):
        fail("PERMISSION_DENIED: Permission 'tpu.nodes.delete' denied")
    with slices(CLOUD) as state:
        tpu = state.get(name, {})
        if verb == "create":
            state[name] = create(tpu, options)
        elif not tpu.get("node" if kind == "tpu-vm" else "queue"):
            fail(f"NOT_FOUND: Resource '{name}' was not found")
        elif verb == "delete":
            refused = fault("delete-refused", once=True) or fault("delete-always-refused")
            if not options.quiet or (tpu["node"] and not options.force) or refused:
                fail("FAILED_PRECONDITION: the queued resource cannot be deleted in this state")
            del state[name]
            power_off(CLOUD / "machines" / name)
        elif kind == "tpu-vm":
            print(
                json.dumps(
                    {"state": tpu["node"], "networkEndpoints": [{}] * tpu["workers"], "labels": tpu["labels"]}
                )
            )
        else:
            print(
                json.dumps(
                    {"state": tpu["queue"], "tpu": {"nodeSpec": [{"node": {"labels": tpu["labels"]}}]}}
                )
            )
            if tpu["queue"]["state"] == "WAITING_FOR_RESOURCES" and not fault("no-capacity"):
                boot(name, tpu)
    if verb == "create" and fault("create-answer-lost", once=True):
        fail("Connection reset by peer")


def create(existing, options):
    if existing:
        fail("ALREADY_EXISTS")
    if fault("no-quota"):
        fail("RESOURCE_EXHAUSTED: Quota limit 'TPUV5sPreemptibleLitepodPerProjectPerZone' exceeded")
    if not re.fullmatch(r"[a-z][a-z0-9_-]*=[a-z0-9_-]{0,63}", options.labels):
        fail("INVALID_ARGUMENT: labels")
    script = (options.metadata_from_file or "").removeprefix("startup-script=")
    failed = {"state": "FAILED", "failedData": {"error": {"message": "no such subnetwork"}}}
    return new_slice(
        WORKERS[options.accelerator_type],
        node=None,
        queue=failed if fault("request-fails") else {"state": "WAITING_FOR_RESOURCES"},
        labels=dict([options.labels.split("=")]),
        startup="" if fault("no-start-up-script") else script and Path(script).read_text(),
    )


def boot(name, tpu):
    tpu.update(node="READY", queue={"state": "ACTIVE"})
    for worker in range(tpu["workers"]):
        on_machine(CLOUD / "machines" / name / str(worker), ["sh", "-c", tpu["startup"]])


def reach(verb, options):
    name, _, folder = options.names[-1].rpartition("@")[2].partition(":")
    with slices(CLOUD) as state:
        tpu = state.get(name, {})
    if tpu.get("node") != "READY":
        fail(f"This TPU is {tpu.get('node')}" if tpu.get("node") else "NOT_FOUND")
    if int(options.worker) >= tpu["workers"]:
        fail("Invalid value for [--worker]")
    if fault("unreachable"):
        fail("[/usr/bin/ssh] exited with return code [255].")
    machine = CLOUD / "machines" / name / options.worker
    if verb == "scp":
        return copy(options.names[:-1], machine / folder)
    # What JAX would learn from a real slice's metadata server.
    cluster = {
        "RUBERT_COORDINATOR": f"127.0.0.1:{tpu['port']}",
        "RUBERT_PROCESS_COUNT": str(tpu["workers"]),
        "RUBERT_PROCESS_ID": options.worker,
    }
    # gcloud runs the whole command again when the connection drops, even if it had run to its end.
    for _ in range(1 + fault("connections-drop")):
        status = on_machine(machine, ["bash", "-c", options.command], **cluster)
    return status


def copy(files, folder):
    if not folder.is_dir():
        sys.exit(f"scp: {folder}: No such file or directory")
    for file in files:
        shutil.copy(file, folder)


def ssh(arguments):
    host, command = (argument for argument in arguments if not argument.startswith("-o"))
    host = host.rpartition("@")[2]
    if fault(f"{host}-is-down"):
        print(f"ssh: connect to host {host} port 22: Connection timed out", file=sys.stderr)
        return 255
    print("Welcome to Ubuntu", flush=True)
    return on_machine(CLOUD / "machines" / "ssh" / host, ["bash", "-c", command])


def scp(arguments):
    *files, target = (argument for argument in arguments if not argument.startswith("-o"))
    host, folder = target.rpartition("@")[2].split(":")
    copy(files, CLOUD / "machines" / "ssh" / host / folder)


def uv(arguments):
    """Installs nothing: the `rubert` that it leaves runs the trainer that the test chose."""
    if fault("install-fails"):
        sys.exit("error: No solution found when resolving dependencies")
    if arguments[0] == "venv":
        Path(arguments[-1], "bin").mkdir(parents=True, exist_ok=True)
    elif arguments[-1] == "./code[tpu]" and Path("code/pyproject.toml").exists():
        shutil.copy(CLOUD / "bin" / "trainer", "venv/bin/rubert")
    else:
        sys.exit(f"error: cannot install {arguments[-1]}")


if __name__ == "__main__":
    with (CLOUD / "calls.jsonl").open("a") as calls:
        calls.write(json.dumps({"command": sys.argv[1:], "on_worker": "MACHINE" in os.environ}) + "\n")
    sys.exit({"gcloud": gcloud, "ssh": ssh, "scp": scp, "uv": uv}[sys.argv[1]](sys.argv[2:]))

"""Real `rubert` processes that join one JAX cluster on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path


def on_hosts(commands, *, signals=None, devices=2, environment=None, through=()):
    """One process for each list of arguments. `signals` is {host: (name, step)}."""
    common = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    common |= {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = f"127.0.0.1:{free.getsockname()[1]}"
    started = []
    try:
        for host, arguments in enumerate(commands):
            name, step = (signals or {}).get(host, ("none", -1))
            command = [
                *through,
                sys.executable,
                Path(__file__).with_name("host.py"),
                name,
                str(step),
                *arguments,
            ]
            cluster = {
                "RUBERT_COORDINATOR": coordinator,
                "RUBERT_PROCESS_COUNT": str(len(commands)),
                "RUBERT_PROCESS_ID": str(host),
            }
            variables = common | (environment or {}) | (cluster if len(commands) > 1 else {})
            log = tempfile.TemporaryFile("w+")  # noqa: SIM115
            started.append((subprocess.Popen(command, env=variables, stdout=log, stderr=log), log))
        return [_ended(process, log) for process, log in started]
    finally:
        for process, log in started:
            process.kill()
            log.close()


def _ended(process, log):
    status = process.wait(300)
    log.seek(0)
    said = log.read()
    print(said)  # pytest shows it if the test fails
    return subprocess.CompletedProcess(process.args, status, said)

"""The command line: `python -m launch run|status|logs|stop|delete`."""

import argparse
import math
import re
import signal
from collections.abc import Callable

from launch import commands
from launch.hosts import SshHost
from launch.messages import say
from launch.shell import INTERRUPTS
from rubert_jax.errors import RubertError

EXAMPLE = """example:
  python -m launch run urdu-1 pod output=gs://my-bucket/urdu-1 corpus.sources=gs://my-bucket/text.txt \\
      --tpu v5litepod-16 --spot --zone us-west4-a

docs/tpu.md explains the rest."""


def main(arguments: list[str] | None = None) -> int:
    parser = build_parser()
    options, extras = parser.parse_known_args(arguments)
    # argparse takes positional arguments in one stretch only, but settings may follow the flags too.
    if extras and (options.command is not commands.run or any(extra.startswith("-") for extra in extras)):
        parser.error(f"unrecognized arguments: {' '.join(extras)}")
    options.overrides = [*getattr(options, "overrides", []), *extras]
    for kind in INTERRUPTS:
        signal.signal(kind, signal.default_int_handler)
    try:
        return options.command(options)
    except (RubertError, OSError) as error:
        say(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m launch",
        description="Run `rubert run` on a Cloud TPU slice or on ssh hosts.",
        epilog=EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(command: Callable[[argparse.Namespace], int]) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(command.__name__, help=command.__doc__, description=command.__doc__)
        subparser.set_defaults(command=command)
        _add_shared_options(subparser)
        return subparser

    _add_run_options(add_command(commands.run))
    add_command(commands.status)
    logs = add_command(commands.logs)
    logs.add_argument(
        "-f", "--follow", action="store_true", help="until the job ends; Ctrl-C leaves it running"
    )
    add_command(commands.stop)
    add_command(commands.delete)
    return parser


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", type=_name, help="the name of the slice, or of the job on ssh hosts")
    add("--project", help="default: gcloud's")
    add("--zone", help="default: gcloud's")
    add("--internal-ips", action="store_true", help="the slice has no public addresses")
    add("--hosts", type=_hosts, metavar="A,B", help="use these ssh hosts instead of a slice")
    add("--dry-run", action="store_true", help="print every command and run none")
    add("--poll-seconds", type=_positive, default=15, metavar="S", help="between looks at the job (15)")


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("config", metavar="CONFIG", help="a shipped config's name, or a YAML file")
    add("overrides", metavar="key=value", nargs="*", default=[], help="settings, as for `rubert run`")
    add("--tpu", metavar="TYPE", help="create a slice of this type, such as v5litepod-16")
    add("--existing", action="store_true", help="use the slice NAME, which is never deleted")
    add(
        "--retries", type=_count, default=10, metavar="N", help="resumptions after a preemption or crash (10)"
    )
    add("--detach", action="store_true", help="return once the job has started")
    add(
        "--env",
        action="append",
        default=[],
        metavar="VARIABLE",
        help="send this variable too, beside HF_TOKEN",
    )
    add(
        "--extra", choices=("tpu", "cuda", "none"), default="tpu", help="the package's extra to install (tpu)"
    )
    add("--no-upload", action="store_true", help="data paths are the workers' own")
    add("--coordinator", type=_address, metavar="HOST:PORT", help="where the other --hosts reach the first")

    group = parser.add_argument_group("creating a slice with --tpu")
    capacity = group.add_mutually_exclusive_group()
    capacity.add_argument(
        "--spot", action="store_true", help="cheaper, but can be taken away (default: on demand)"
    )
    capacity.add_argument("--reserved", action="store_true", help="use the project's reservation")
    add = group.add_argument
    add("--runtime-version", metavar="IMAGE", help="default: the image for the type")
    add("--service-account", metavar="EMAIL", help="default: the project's Compute Engine account")
    add("--network")
    add("--subnetwork")
    add("--wait-hours", type=_positive, default=12, metavar="H", help="how long a request may queue (12)")
    add(
        "--idle-minutes",
        type=_positive,
        default=20,
        metavar="M",
        help="it deletes itself when idle so long (20)",
    )
    add("--max-hours", type=_positive, default=24, metavar="H", help="it deletes itself at this age (24)")
    add("--no-watchdog", action="store_true", help="it never deletes itself; only this command does")


def _matching(pattern: str, hint: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise argparse.ArgumentTypeError(f"{text!r}: {hint}")
        return text

    return check


_name = _matching(r"[a-z]([a-z0-9-]{0,58}[a-z0-9])?", "use up to 60 small letters, digits and inner hyphens")
_host = _matching(r"(\w[\w.-]*@)?\w[\w.-]*", "write [USER@]HOST; ports and keys belong in ~/.ssh/config")
_address = _matching(r"\w[\w.-]*:\d+", "write HOST:PORT")


def _hosts(text: str) -> list[str]:
    hosts = [_host(host) for host in re.split(r"[,\s]+", text.strip(", \t\n"))]
    if len({SshHost(host).label for host in hosts}) < len(hosts):
        raise argparse.ArgumentTypeError(f"{text!r}: a host is named twice")
    return hosts


def _count(text: str) -> int:
    return int(_matching(r"\d+", "must be a whole number, 0 or more")(text))


def _positive(text: str) -> float:
    number = float(_matching(r"\d*\.?\d+", "must be a number")(text))
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r}: must be above 0")
    return number

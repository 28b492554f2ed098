"""The `rubert` command: arguments in, messages out."""

import logging
import os
import sys
import traceback

import click

from rubert_jax.cli import classifying, pretraining
from rubert_jax.errors import BAD_INPUT, CRASHED, STOPPED, RubertError, Stopped


def main() -> None:
    _show_only_our_messages()
    try:
        commands(prog_name="rubert", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(f"error: {error.format_message()}", error.exit_code)
    except (RubertError, OSError) as error:
        _fail(f"error: {error}", CRASHED if isinstance(error, ConnectionError | TimeoutError) else BAD_INPUT)
    except Stopped as stop:
        _fail(str(stop), STOPPED)
    except click.Abort:
        _fail("interrupted", STOPPED)
    except Exception:
        traceback.print_exc()
        sys.exit(CRASHED)


def _fail(message: str, status: int) -> None:
    click.echo(" ".join(message.splitlines()), err=True)
    sys.exit(status)


def _show_only_our_messages() -> None:
    ours = logging.getLogger("rubert_jax")
    ours.setLevel(logging.INFO)
    ours.addHandler(logging.StreamHandler())
    ours.propagate = False
    for library in ("absl", "gcsfs"):  # Orbax, TFDS and gcsfs log what they also raise
        logging.getLogger(library).setLevel(logging.CRITICAL)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


@click.group(
    commands={**pretraining.commands.commands, **classifying.commands.commands},
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="rubert-jax")
def commands() -> None:
    """Teach BERT Roman Urdu: raw text in, a PyTorch model out. Start with `rubert run quickstart`.

    CONFIG is a YAML file or one of quickstart, tiny, base, pod, tiny-bilingual, base-bilingual,
    paper-bilingual, paper-multilingual, paper-monolingual and tiny-paper. MODEL is a run folder, an exported
    folder or a Hub name.
    """

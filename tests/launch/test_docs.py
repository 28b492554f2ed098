"""docs/tpu.md agrees with the launcher."""

import re
import shlex
from pathlib import Path

import pytest

MANUAL = (Path(__file__).parents[2] / "docs" / "tpu.md").read_text()
HOSTS = re.search(r"^HOSTS=(.*)", MANUAL, re.MULTILINE)[1]


@pytest.mark.parametrize("line", re.findall(r"^python -m launch (.*)", MANUAL, re.MULTILINE))
def test_every_command_in_the_manual_passes_a_dry_run(cloud, line):
    (cloud.home / "comments.csv").write_text("text\nsalaam\n")
    arguments = shlex.split(line.replace("$HOSTS", HOSTS), comments=True)
    printed = cloud.launch(*arguments, "--dry-run").ends(
        0, "ssh -o" if "--hosts" in line else "gcloud compute"
    )
    assert ("queued-resources create" in printed) == ("--tpu" in arguments)
    deletes = "--tpu" in arguments or (arguments[0] in ("stop", "delete") and "--hosts" not in arguments)
    assert ("--force" in printed) == deletes
    assert cloud.calls() == []


def test_the_manual_and_the_help_name_the_same_options(cloud):
    def options(text):
        return set(re.findall(r"--[a-z][a-z-]+", text))

    helped = options(cloud.launch("run", "--help").ends(0) + cloud.launch("logs", "--help").ends(0))
    ours = re.sub(r"^.*gcloud [a-z].*$|--scopes", "", MANUAL, flags=re.MULTILINE)
    assert options(ours) == helped - {"--help"}

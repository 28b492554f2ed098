# With these lines, `uv run launch/__main__.py` works in a fresh clone where nothing is installed.
# /// script
# requires-python = ">=3.11"
# dependencies = ["pydantic>=2.9", "pyyaml>=6"]
# ///
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # settings are read by the code that is sent

from launch.cli import main

sys.exit(main())

#!/bin/sh
# Installs ./code, with the extra named by $1, into ./venv. TPU images ship a Python too old for JAX,
# so uv fetches a newer one.
set -eu
PATH="$PATH:$HOME/.local/bin:$PWD/tools/bin"

if ! command -v uv >/dev/null; then
    python3 -m pip install --quiet --upgrade --target tools uv ||
        curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL="$PWD/tools/bin" sh
fi
uv venv --quiet --python 3.12 --allow-existing venv
uv pip install --quiet --python venv/bin/python --reinstall-package rubert-jax "./code${1:+[$1]}"

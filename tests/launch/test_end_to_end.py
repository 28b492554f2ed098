"""One command, two workers with the real trainer, a preemption, and a model at the end."""

import json
import os
import shlex
import sys

import numpy as np
from safetensors.numpy import load_file

from rubert_jax.runs.folder import RunFolder


def test_a_preempted_slice_is_replaced_and_the_real_run_resumes_to_an_export(cloud, minute_config):
    # It runs the code that the launcher sent, and the bucket is a folder that both workers see.
    cloud.install(
        "trainer",
        f"""sed -i "s|gs://|$CLOUD/buckets/|" config.yaml
export PYTHONPATH="$PWD/code" JAX_PLATFORMS=cpu HF_HUB_OFFLINE=1 JAX_DISABLE_MOST_OPTIMIZATIONS=1
exec {shlex.quote(sys.executable)} -m rubert_jax "$@\"""",
    )
    run = cloud.bucket / "run"
    launcher = cloud.launch(
        *("run", "urdu", str(minute_config), "output=gs://bucket/run", "train.steps=16"),
        *("--tpu=v4-16", "--spot", "--poll-seconds=1", "--env=JAX_COMPILATION_CACHE_DIR"),
        JAX_COMPILATION_CACHE_DIR=os.environ["JAX_COMPILATION_CACHE_DIR"],
    )
    cloud.wait_for(lambda: RunFolder(run).saved_steps() or launcher.process.poll() is not None)
    assert launcher.process.poll() is None, launcher.output
    cloud.preempt()
    assert not (run / "export").exists()

    output = launcher.ends(0, "the model is in gs://bucket/run/export")
    assert "training on 2 x cpu" in output and "resuming from step" in output
    assert len(cloud.calls("create")) == 2 and cloud.slices() == {}
    steps = [json.loads(line)["step"] for line in (run / "metrics.jsonl").read_text().splitlines()]
    assert steps == sorted(set(steps)) and steps[-1] == 16
    weights = load_file(run / "export" / "model.safetensors")
    assert weights["bert.embeddings.word_embeddings.weight"].shape == (400, 32)
    assert all(np.isfinite(each).all() for each in weights.values())
    assert json.loads((run / "eval.json").read_text())["masked_lm_loss"] < np.log(400)

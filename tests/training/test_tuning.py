from types import SimpleNamespace

import pytest

from rubert_jax.config.loading import load_config
from rubert_jax.model.architecture import Architecture
from rubert_jax.model.numerics import Numerics
from rubert_jax.training import tuning


@pytest.mark.parametrize(
    ("flags", "wanted"), [("avx2 avx512f", False), ("avx512_bf16", True), ("amx_bf16", True)]
)
def test_a_cpu_computes_in_bfloat16_only_if_it_has_instructions_for_it(flags, wanted, tmp_path):
    (tmp_path / "cpuinfo").write_text(f"flags : fpu {flags}\n")
    assert tuning.multiplies_bfloat16(SimpleNamespace(platform="cpu"), tmp_path / "cpuinfo") == wanted


def test_gpus_from_before_bfloat16_compute_in_float32():
    assert not tuning.multiplies_bfloat16(SimpleNamespace(platform="gpu", compute_capability="7.5"))
    assert tuning.multiplies_bfloat16(SimpleNamespace(platform="gpu", compute_capability="9.0"))
    assert tuning.multiplies_bfloat16(SimpleNamespace(platform="tpu"))


@pytest.mark.parametrize(("rows", "passes"), [(8, 1), (32, 2), (256, 16)])
def test_on_a_cpu_a_large_batch_goes_in_passes(rows, passes):
    config, nm = load_config("base", {"train.batch_size": rows}), Numerics("bfloat16", on_cpu=True)
    assert tuning.choose_accumulation(config, Architecture(), nm, devices=1, memory=None) == passes

import pytest

from rubert_jax.config.tpu import TpuType


@pytest.mark.parametrize(
    ("name", "googles_name", "chips", "workers"),
    [
        ("v4-8", "v4-8", 4, 1),
        ("v4-32", "v4-32", 16, 4),
        ("v5e-8", "v5litepod-8", 8, 1),
        ("V5litepod-16", "v5litepod-16", 16, 4),
        ("v5p-16", "v5p-16", 8, 2),
        ("v6e-1", "v6e-1", 1, 1),
    ],
)
def test_a_name_gives_the_chips_and_workers(name, googles_name, chips, workers):
    tpu = TpuType.parse(name)
    assert (str(tpu), tpu.chips, tpu.workers) == (googles_name, chips, workers)

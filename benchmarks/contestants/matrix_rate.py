"""The device's rate on nothing but large matrix products, in the precision that training would choose."""

import json
import time

import jax

from rubert_jax.training import tuning

REPEATS = 30


def main() -> None:
    nm = tuning.choose_numerics()
    tuning.keep_freed_memory()
    m, k, n = (4096, 768, 3072) if nm.on_cpu else (16384, 16384, 16384)
    a, b = (jax.random.normal(jax.random.key(0), shape, nm.dtype) for shape in ((m, k), (k, n)))
    product, times = jax.jit(nm.a_b), []
    for _ in range(REPEATS):
        start = time.perf_counter()
        product(a, b).block_until_ready()
        times.append(time.perf_counter() - start)
    kind = jax.local_devices()[0].device_kind
    print(json.dumps({"kind": kind, "dtype": nm.dtype, "flops": 2 * m * k * n / min(times)}))


if __name__ == "__main__":
    main()

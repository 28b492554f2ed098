"""What a Cloud TPU type's name, such as v4-32, says of the slice."""

import re
from typing import NamedTuple, Self

from rubert_jax.errors import RubertError

CORES_PER_CHIP = {"v4": 2, "v5litepod": 1, "v5p": 2, "v6e": 1}  # a name counts cores


class TpuType(NamedTuple):
    generation: str
    cores: int

    @classmethod
    def parse(cls, name: str) -> Self:
        spelt = name.lower().replace("v5e-", "v5litepod-")
        if not (found := re.fullmatch(rf"({'|'.join(CORES_PER_CHIP)})-([1-9][0-9]{{0,5}})", spelt)):
            raise RubertError(f"unknown TPU type {name!r}: write it like v4-32, v5e-16, v5p-8 or v6e-8")
        generation, cores = found[1], int(found[2])
        if cores % (4 * CORES_PER_CHIP[generation]) and (cores, CORES_PER_CHIP[generation]) != (1, 1):
            raise RubertError(f"there is no TPU type {name}: a slice has a multiple of 4 chips")
        return cls(generation, cores)

    def __str__(self) -> str:
        """As Google spells it."""
        return f"{self.generation}-{self.cores}"

    @property
    def chips(self) -> int:
        return self.cores // CORES_PER_CHIP[self.generation]

    @property
    def workers(self) -> int:
        """A VM has 4 chips, or up to 8 if alone."""
        return 1 if self.cores <= 8 else self.chips // 4

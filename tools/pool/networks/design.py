"""What a network's file says of it, beside its weights. Training and predicting share this."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from ..inputs import ONE_HOT_LEVELS, Inputs

Scaling = Literal["clipped", "ranked"]

LARGEST_LOG = 15.0
LEAST_VOTE = 1e-4
# Near zero a square root would magnify rounding, and tie a prediction to its batch.
SOFTENING = 0.1


@dataclass(frozen=True)
class Shape:
    """The sizes that a table gives a network."""

    numbers: int
    flags: int
    levels: list[int]
    """For each column of `Inputs.many_levels`."""
    n_classes: int
    rows: int
    counts: bool = False
    """Whether the output is the logarithm of a Poisson mean."""

    @staticmethod
    def of(inputs: Inputs, n_classes: int, counts: bool = False) -> "Shape":
        levels = inputs.preparation.levels
        many = levels[levels > ONE_HOT_LEVELS].tolist()
        numbers, flags = inputs.scaled.shape[1], inputs.flags.shape[1]
        return Shape(numbers, flags, many, n_classes, len(inputs), counts)

    @property
    def outputs(self) -> int:
        return max(self.n_classes, 1)


def design_metadata(shape: Shape, params: Mapping[str, Any]) -> dict[str, str]:
    return {"design": json.dumps({"shape": asdict(shape), "params": params})}


def read_design(stored: bytes) -> tuple[Shape, dict[str, Any]]:
    # safetensors reads metadata only from a path: it is in the JSON after the 8-byte length.
    header = json.loads(stored[8 : 8 + int.from_bytes(stored[:8], "little")])
    design = json.loads(header["__metadata__"]["design"])
    return Shape(**design["shape"]), design["params"]

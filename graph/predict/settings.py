"""What `predict` is asked to write."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from ...store.base.settings import Option, Settings

Threshold = Annotated[
    str | None,
    Option("Predict CLASS wherever its probability reaches P; by default, as fitted.", "CLASS=P"),
]


@dataclass(frozen=True)
class OutputSettings(Settings):
    keep: Annotated[Sequence[str], Option("Copy a column to the output; repeatable.", "COL")] = ()
    select: Annotated[
        str | None, Option("Write exactly these columns; NAME=COLUMN renames.", "A,B=prediction")
    ] = None
    threshold: Threshold = None
    reasons: Annotated[
        int, Option("Write the N columns that moved each score most.", "N", ge=0)
    ] = 0
    interval: Annotated[
        float | None,
        Option("Write low and high, or the plausible classes, at this level.", "0.9", gt=0, lt=1),
    ] = None

"""Reading a prediction run, finished or still being written."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from ...store.base.errors import InputError
from ...store.base.wording import listed, option_name
from ...store.files.memo import Memo
from ...store.runs.journal import total_usage
from ...store.runs.run_folder import RunFolder
from ...store.tables.cells.keys import canonical_keys
from ..fit.model import Summary
from .draft import drafts

MODEL_FILE = "model.json"
TRAINING_FILE = "training.parquet"


def part_name(first_row: int) -> str:
    return f"{first_row:012d}"


@dataclass(frozen=True)
class StoredRun:
    folder: RunFolder
    memo: Memo = field(default_factory=Memo)

    @cached_property
    def model(self) -> Summary:
        try:
            return Summary.model_validate(self.folder.read_json(MODEL_FILE))
        except ValidationError as error:
            raise InputError(
                f"The run folder {self.folder.path} is damaged: {MODEL_FILE} is missing or "
                "incomplete. Run the same command again to rebuild it."
            ) from error

    @cached_property
    def training(self) -> pl.DataFrame:
        path = self.folder.path / TRAINING_FILE
        return self.memo.of_files(path, [path], lambda: self.folder.read_frame(path))

    @cached_property
    def parts(self) -> dict[str, Path]:
        """The file of each batch, in order: its finished part, or else its draft."""
        return dict(sorted((drafts(self.folder) | self.folder.parts()).items()))

    def records(self, columns: list[str] | None = None) -> pl.DataFrame:
        """Some columns of every finished row, in order."""
        parts = [self.folder.read_frame(path, columns) for path in self.parts.values()]
        if not parts:
            raise InputError(f"The run {self.folder.path} has no finished rows yet.")
        return pl.concat(parts)

    def record(self, row: int) -> dict[str, Any]:
        """One row, read from its own part alone."""
        earlier = [path for name, path in self.parts.items() if int(name) <= row]
        if earlier and row < 2**62:
            found = self.folder.read_frame(earlier[-1]).filter(pl.col("row") == row)
            if len(found):
                return found.row(0, named=True)
        rows = self.records(["row"])["row"]
        raise InputError(
            f"The run {self.folder.path} has no row {row}: its {len(rows):,} finished rows are "
            f"among those from {rows[0]} to {rows[-1]}."
        )

    def find(self, key: object) -> int:
        """The number of the row with this id."""
        column = self.model.id_column
        if column is None:
            raise InputError(f"This run's model has no id column. Use {option_name('row')}.")
        ids = self.records(["row", "id"])
        wanted = canonical_keys(pl.Series([str(key)]))[0]
        rows = ids["row"].filter(ids["id"] == str(key))
        rows = rows if len(rows) else ids["row"].filter(canonical_keys(ids["id"]) == wanted)
        if len(rows) == 0:
            raise InputError(f"No row of {self.folder.path} has the {column} {key!r}.")
        if len(rows) > 1:
            found = listed(map(str, rows), len(rows), 10)
            raise InputError(
                f"The rows {found} have the {column} {key!r}. Choose by {option_name('row')}.",
                column=column,
            )
        return int(rows[0])

    def summary(self) -> dict[str, Any]:
        """The overview, and how much each model counted."""
        model = self.model
        weights = zip(
            model.members, model.strengths.weights, self.mean_model_weights(), strict=True
        )
        return {
            **self.overview(),
            "target": model.target.name,
            "metric": model.metric,
            "positive": model.positive_label,
            "models": [
                m.model_dump() | {"weight": w, "mean_weight": mean} for m, w, mean in weights
            ],
            "strengths": model.strengths.model_dump(exclude={"weights"}),
        }

    def mean_model_weights(self) -> list[float]:
        """Each model's weight after step 3, on average over the finished rows."""
        total, rows = np.zeros(len(self.model.members)), 0
        for path in self.parts.values():
            weights = self.folder.read_frame(path, ["model_weights"]).to_series().to_numpy()
            total, rows = total + weights.sum(axis=0), rows + len(weights)
        return list(map(float, total / max(rows, 1)))

    def overview(self, limit: int | None = None) -> dict[str, Any]:
        """The run in a few numbers, or only its first `limit` rows."""
        rows = hard = 0
        first_hard, gated = None, True
        deciders: Counter[str] = Counter()
        causes: Counter[str] = Counter()
        for path in self.parts.values():
            part = self.folder.read_frame(path, ["row", "hard", "decided_by", "cause"])
            part = part if limit is None else part.filter(pl.col("row") < limit)
            if first_hard is None and part["hard"].any():
                first_hard = part["row"].filter(part["hard"])[0]
            rows, hard = rows + len(part), hard + int(part["hard"].sum())
            gated = gated and not part["hard"].has_nulls()
            deciders.update(dict(part["decided_by"].value_counts().iter_rows()))
            causes.update(dict(part["cause"].drop_nulls().value_counts().iter_rows()))
        llm = self.folder.identity.get("llm")
        return {
            "run": str(self.folder.path),
            "rows": rows,
            "expected_rows": max(rows, self.folder.details.get("rows", 0)),
            "hard": hard if gated else None,
            "first_hard_row": first_hard,
            "decided_by": dict(sorted(deciders.items())),
            "fallbacks": dict(causes.most_common()),
            "llm": llm,
            "usage": total_usage(self.folder.path).to_json() if llm else None,
        }

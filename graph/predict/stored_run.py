"""Reading a prediction run, finished or still being written."""

from collections import Counter
from collections.abc import Iterable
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
from ...tools.metrics import root_mean_square
from ..fit.model import Summary
from .decisions import NEEDED_COLUMNS, decisions
from .draft import drafts

MODEL_FILE = "model.json"
TRAINING_FILE = "training.parquet"
LABELS_FILE = "labels.parquet"
"""`row`, `label`, `weight` and `group` of the rows that were scored, where a part cannot tell."""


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

    @cached_property
    def labels(self) -> pl.DataFrame | None:
        path = self.folder.path / LABELS_FILE
        found = path.exists()
        return self.memo.of_files(
            path, [path], lambda: self.folder.read_frame(path) if found else None
        )

    @property
    def threshold(self) -> str | None:
        """That of the latest command's output."""
        return self.folder.details.get("threshold")

    def labelled(self, record: pl.DataFrame) -> pl.DataFrame:
        """With every label that is known by now, and each row's `weight` and `group`, if any."""
        if self.labels is None:
            return record.with_columns(
                weight=pl.lit(None, pl.Float64), group=pl.lit(None, pl.Int64)
            )
        later = self.labels.rename({"label": "later"})
        joined = record.join(later, "row", "left", maintain_order="left")
        # Where rows have weights, one without any does not count.
        sources = ["later"] if later["weight"].count() else ["later", "label"]
        return joined.with_columns(label=pl.coalesce(sources)).drop("later")

    def decisions(self, path: Path) -> pl.DataFrame:
        """Of the rows of one part, with their `weight`."""
        record = self.labelled(self.folder.read_frame(path, NEEDED_COLUMNS))
        return decisions(record, self.model, self.threshold).with_columns(record["weight"])

    def records(self, columns: list[str] | None = None) -> pl.DataFrame:
        """Some columns of every finished row, in order."""
        parts = [self.folder.read_frame(path, columns) for path in self.parts.values()]
        if not parts:
            raise InputError(f"The run {self.folder.path} has no finished rows yet.")
        return pl.concat(parts)

    def record(self, row: int) -> pl.DataFrame:
        """One row, read from its own part alone."""
        earlier = [path for name, path in self.parts.items() if int(name) <= row]
        if earlier and row < 2**62:
            found = self.folder.read_frame(earlier[-1]).filter(pl.col("row") == row)
            if len(found):
                return self.labelled(found)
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
            **self.outcome(map(self.decisions, self.parts.values())),
            "threshold": self.threshold,
            "trust": self.folder.identity.get("trust"),
            "target": model.target.name,
            "metric": model.metric,
            "positive": model.positive_label,
            "models": [
                m.model_dump() | {"weight": w, "mean_weight": mean} for m, w, mean in weights
            ],
            "strengths": model.strengths.model_dump(exclude={"weights"}),
        }

    def outcome(self, parts: Iterable[pl.DataFrame]) -> dict[str, Any]:
        """From its decisions: what the LLM changed, and the `score`, an accuracy or an RMSE."""
        lines = [
            part.select("decided_by", "overruled", "error", "wrong", "weight") for part in parts
        ]
        if not lines:
            return {"overruled": 0, "labelled": 0, "wrong": 0, "score": None, "weighted": False}
        scored = (rows := pl.concat(lines)).drop_nulls("error")
        weights = scored["weight"].to_numpy() if scored["weight"].count() else None
        errors, score = scored["error"].to_numpy(), None
        if len(scored) and self.model.width > 1:
            score = 1 - float(np.average(errors, weights=weights))
        elif len(scored):
            score = root_mean_square(errors, weights)
        return {
            "overruled": int(rows.filter(decided_by="llm")["overruled"].sum()),
            "labelled": len(scored),
            "wrong": int(scored["wrong"].sum()),
            "score": score,
            "weighted": weights is not None,
        }

    def mean_model_weights(self) -> list[float]:
        """Each model's weight after step 3, on average over the finished rows."""
        total, rows = np.zeros(len(self.model.members)), 0
        for path in self.parts.values():
            weights = self.folder.read_frame(path, ["model_weights"]).to_series().to_numpy()
            total, rows = total + weights.sum(axis=0), rows + len(weights)
        return list(map(float, total / max(rows, 1)))

    def overview(self, limit: int | None = None) -> dict[str, Any]:
        """The run in a few numbers, or only its first `limit` rows.

        Keys:
            hard: How many rows are hard; None if a quick run left that open.
            decided_by: How many rows each decider took.
            fallbacks: The rows on which the LLM failed, by cause.
            usage: The LLM's calls, tokens and cost.
        """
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

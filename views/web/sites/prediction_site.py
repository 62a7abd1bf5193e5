"""A prediction run in the viewer."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ....agents.reasoners.briefing import model_labels
from ....graph.predict.stored_run import LABELS_FILE, MODEL_FILE
from ....graph.trace.prediction_reader import PredictionReader
from ....graph.trace.trace_types import RowTrace
from ....store.files.memo import signature
from ... import row_explanations
from ..listing import Listing, NoSuchPageError, Selection
from ..site import Extent, Site
from .features import FeatureValues
from .prediction_rows import PredictionRows


class PredictionSite(Site[PredictionReader]):
    def __init__(self, reader: PredictionReader) -> None:
        super().__init__(reader)
        folder = reader.folder
        # A writer puts the manifest down a moment before the model's summary.
        self._starting = not (folder.path / MODEL_FILE).exists() and not reader.run.parts
        self.template = "starting.html" if self._starting else "prediction.html"

    @cached_property
    def _rows(self) -> PredictionRows:
        return PredictionRows(self.reader)

    def holds(self, with_features: bool) -> str:
        if with_features:
            return "It holds ids, labels and, where they could be read, feature values."
        return super().holds(with_features)

    def classes(self) -> Sequence[str]:
        return self.reader.run.model.target.classes

    def own_listings(self) -> list[Listing[Any]]:
        return [] if self._starting else [self._rows]

    def extent(self) -> Extent:
        done = 0 if self._starting else len(self._rows.keys())
        total = max(self.folder.details.get("rows", 0), done)
        return Extent(0 < done == total, done, total)

    def overview(self) -> dict[str, Any]:
        if self._starting:
            return {}
        rows = self._rows
        deciders = rows.frame["decided_by"].value_counts().sort("decided_by", descending=True)
        return {
            "model": self.reader.run.model,
            "counts": rows.counts(Selection(), "show"),
            "causes": {c: n for c, n in rows.counts(Selection(), "cause").items() if c is not None},
            "deciders": dict(deciders.iter_rows()),
            "outcome": self.reader.run.outcome([rows.frame]),
            "models": self._models(),
        }

    def _models(self) -> list[dict[str, Any]]:
        model, totals, rows = (
            self.reader.run.model,
            self._rows.model_totals(),
            len(self._rows.frame),
        )

        def share(name: str, number: int) -> float | None:
            total = totals[f"{name}_rows"][number] if f"{name}_rows" in totals else rows
            return float(totals[name][number] / total) if total else None

        return [
            member.model_dump()
            | {"letter": letter, "trusted": model.strengths.weights[n]}
            | {
                name: share(name, n)
                for name in ("weight", "heaviest", "filter_models", "select_models")
            }
            for n, (member, letter) in enumerate(
                zip(model.members, model_labels(model.names, named=False), strict=True)
            )
        ]

    def panel(self, name: str, key: int | None) -> dict[str, Any]:
        if name == "features" and key is not None:
            if self._rows.keys().index_of(key) is None:
                raise NoSuchPageError(f"This run has no row {key}.")
            trace = self.reader.explained(self.reader.trace(key))
            moved = row_explanations.reasons(trace) if isinstance(trace, RowTrace) else ""
            record = self.reader.run.record(key).row(0, named=True)
            return FeatureValues(self.folder, self.reader.memo).beside(record) | {"reasons": moved}
        if name == "leaderboard":
            from ....evaluation.leaderboard.from_run import run_leaderboard

            files = [*self.folder.parts().values(), self.folder.path / LABELS_FILE]
            version = signature(files), self.reader.run.threshold
            return {
                "board": self.reader.memo.get(name, version, lambda: run_leaderboard(self.folder))
            }
        raise NoSuchPageError(f"This run has no {name}.")

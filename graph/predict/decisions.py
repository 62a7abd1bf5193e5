"""What a run decided of each row, as its output file has it, and how that stands to its label.

Every account of a run takes these from here: the summary, the trace and the viewer's lists.
"""

import numpy as np
import polars as pl

from ...agents.reasoners.gate import spread, votes
from ...tools.threshold import choose_classes, parse_threshold
from ..fit.model import Summary

_COPIED = {"row": int, "id": str, "hard": bool, "decided_by": str, "cause": str, "label": float}
COLUMNS: dict[str, type] = {
    **_COPIED,
    "written": float,  # The output's prediction, under the threshold. A class is its index.
    "probability": float,
    "statistical": float,  # What the statistical reasoner would have written.
    "vote": float,  # The answer of the LLM, or of the models' vote.
    "vote_weight": float,  # Null if that answer was taken as given.
    "swapped": bool,  # Whether it changed places with the likeliest class.
    "gate": float,  # The largest share of the models that agree, or their spread.
    "overruled": bool,  # Whether the vote changed what was written.
    "error": float,
    "wrong": bool,
    "gain": float,  # By how much the vote lessened the error.
}
NEEDED_COLUMNS = [*_COPIED, "decided", "values", "statistical", "pool", "llm"]
_VOTE = pl.Struct({"predict": pl.Struct({"vote": pl.Float64, "weight": pl.Float64})})


def decisions(record: pl.DataFrame, model: Summary, threshold: str | None) -> pl.DataFrame:
    """The COLUMNS of some rows."""
    values, statistical = (record[name].to_numpy() for name in ("values", "statistical"))
    pool = record["pool"].to_numpy().reshape(len(record), len(model.members), model.width)
    written, before = values[:, 0], statistical[:, 0]
    probability, swapped = np.full(len(record), np.nan), np.zeros(len(record), bool)
    if classifying := model.width > 1:
        level = parse_threshold(threshold, model.target)
        written, before = (choose_classes(each, level) for each in (values, statistical))
        probability = values[np.arange(len(record)), written]
        swapped = values.argmax(axis=1) != statistical.argmax(axis=1)
    weighed = record["llm"].str.json_decode(_VOTE).struct.field("predict").struct
    voted = pl.col("decided_by").is_in(["llm", "vote"])
    gate = votes(pool).max(axis=1) if classifying else spread(pool[:, :, 0])
    found = record.select(
        *_COPIED,
        written=pl.Series(written, dtype=pl.Float64),
        probability=pl.Series(probability, nan_to_null=True),
        statistical=pl.Series(before, dtype=pl.Float64),
        vote=pl.when(voted).then(pl.coalesce(weighed.field("vote"), "decided")),
        vote_weight=weighed.field("weight"),
        swapped=pl.Series(swapped & weighed.field("weight").is_null().to_numpy()),
        gate=pl.when(pl.col("hard").is_not_null()).then(pl.Series(gate, dtype=pl.Float64)),
    )
    errors = [(pl.col(name) - pl.col("label")).abs() for name in ("written", "statistical")]
    error, earlier = (error.sign() if classifying else error for error in errors)
    return found.with_columns(
        overruled=voted & (pl.col("written") != pl.col("statistical")),
        error=error,
        wrong=error > (0 if classifying else model.strengths.tolerance),
        gain=earlier - error,
    ).select(*COLUMNS)

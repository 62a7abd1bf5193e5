"""A run's LLM calls: as a list, one at a time, and in total."""

from typing import Any

import polars as pl

from ...graph.trace.reader import RunReader
from ...store.runs.status import running_since
from ..formatting import duration, words
from ..run_state import failure
from .listing import KEY, Cell, Filter, Heading, Line, Listing, options_of

_ENDED = pl.col("cause").ne_missing("unfinished")
_FAILED = pl.col("cause").is_not_null() & ~pl.col("in_flight")
_RETRY = pl.col("retry")
_SECONDS = pl.col("seconds").filter(_ENDED)
_TOTALS = {
    "calls": pl.len(),
    "in_flight": pl.col("in_flight").sum(),
    "failed": _FAILED.sum(),
    "retries": _RETRY.sum(),
    **{name: pl.col(name).sum() for name in ("input_tokens", "output_tokens", "estimated")},
    "cost": pl.when(pl.col("cost").count() > 0).then(pl.col("cost").sum()),
    "median": _SECONDS.median(),
    "slow": _SECONDS.quantile(0.95, "higher"),
}


class CallList(Listing[RunReader]):
    name, title, noun, template = "calls", "Calls", "call", "call.html"
    searched, search_hint = ("detail", "request"), "Call number or error"

    def __init__(self, reader: RunReader, users: list[Listing[Any]]) -> None:
        super().__init__(reader)
        self.users = users
        """The lists whose items these calls were made for."""

    def read(self) -> pl.DataFrame:
        index = self.reader.log.index().rename({"key": "request", "call": KEY})
        return index.with_columns(
            retry=~pl.col("request").is_first_distinct(),
            in_flight=~_ENDED & (pl.col("started") >= running_since(self.reader.folder.path)),
        )

    def facets(self) -> dict[str, dict[str, Filter]]:
        show = {"failed": Filter("failed", _FAILED), "retries": Filter("retries", _RETRY)}
        causes, steps = options_of(self.frame["cause"]), options_of(self.frame["step"])
        return {"show": show, "step": steps, "cause": causes}

    def headings(self) -> list[Heading]:
        return [
            Heading(KEY, "Call"),
            Heading("step", "Step", spell=words),
            Heading("cause", "Outcome", draw=_outcome),
            Heading("attempt", "Attempt", numeric=True),
            Heading("input_tokens", "Tokens in", spell="{:,}".format, numeric=True),
            Heading("output_tokens", "Tokens out", spell="{:,}".format, numeric=True),
            Heading("seconds", "Time", spell=lambda time: duration(time or None), numeric=True),
        ]

    def item(self, key: int) -> dict[str, Any]:
        line = self.line(key)
        users = [(listing, listing.made_with(line["request"])) for listing in self.users]
        return {"line": line, "users": users, "attempts": self.reader.calls([line["request"]])}

    def usage(self) -> dict[str, Any] | None:
        """The totals as the command counts them."""
        if self.frame.is_empty():
            return None
        causes = self.frame.filter(_FAILED)["cause"].sort().value_counts(sort=True)
        return {
            **self.frame.select(**_TOTALS).row(0, named=True),
            "steps": self.frame.group_by("step", maintain_order=True).agg(**_TOTALS).to_dicts(),
            "causes": dict(causes.iter_rows()),
        }


def _outcome(line: Line) -> Cell:
    if (cause := line["cause"]) is None:
        return Cell("✓ valid", "right")
    if line["in_flight"]:
        return Cell("in flight", badge="")
    return Cell(words(cause), badge="bad", hint=line["detail"] or failure(cause))

"""An audit in the viewer."""

from typing import Any

import polars as pl

from ....evaluation.audit.audit import RESULTS_FILE
from ....evaluation.audit.reader import AuditReader
from ....graph.predict.llm_reasoning import REPORT_FILE
from ...formatting import number, words
from ..listing import KEY, Cell, Heading, Line, Listing, Option
from ..site import RunStatus, Site

_OUTCOMES = {
    "fixed": Cell("✓ fixed", "right"),
    "broken": Cell("✗ broken", "wrong"),
    "tie": Cell("tie", "dim"),
}


class AuditSite(Site[AuditReader]):
    template = "audit.html"

    def status(self) -> RunStatus:
        return RunStatus(self.ended_with(REPORT_FILE))

    def overview(self) -> dict[str, Any]:
        return {"audit": self.reader.audit}

    def own_listings(self) -> list[Listing[Any]]:
        return [_AuditedRows(self.reader)] if (self.folder.path / RESULTS_FILE).exists() else []


class _AuditedRows(Listing[AuditReader]):
    name, title, noun, template = "rows", "Rows", "row", "audited_row.html"
    searched, search_hint = ("id", "reason"), "Row number, id or reason"

    def read(self) -> pl.DataFrame:
        return self.reader.frames()["results"].rename({"row": KEY}).sort(KEY)

    def facets(self) -> dict[str, dict[str, Option]]:
        show = {name: Option(name, pl.col("outcome") == name) for name in ("fixed", "broken")}
        return {"show": show | {"fallback": Option("fallback", pl.col("cause").is_not_null())}}

    def headings(self) -> list[Heading]:
        return [
            Heading(KEY, "Training row"),
            Heading("label", "Label", "strong", number),
            Heading("statistical_prediction", "Statistical", spell=number),
            Heading("prediction", "LLM", draw=_answer),
            Heading("outcome", "Outcome", draw=lambda line: _OUTCOMES[line["outcome"]]),
            Heading("reason", "Its reason", "dim"),
        ]

    def item(self, key: int) -> dict[str, Any]:
        line = self.line(key)
        attempts = self.reader.calls(line["keys"])
        return {"line": line, "outcome": _OUTCOMES[line["outcome"]], "attempts": attempts}


def _answer(line: Line) -> Cell:
    failed = line["cause"] and Cell(f"fallback: {words(line['cause'])}", badge="warn")
    return failed or Cell(number(line["prediction"]))

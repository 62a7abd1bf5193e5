"""An audit in the viewer."""

from typing import Any

import polars as pl

from ....evaluation.audit.audit import RESULTS_FILE
from ....evaluation.audit.reader import AuditReader
from ....graph.predict.llm_reasoning import REPORT_FILE
from ...formatting import number, words
from ..listing import CALLS, KEY, Cell, Filter, Heading, Line, Listing
from ..site import Extent, Site

_OUTCOMES = {
    "fixed": Cell("✓ fixed", "right"),
    "broken": Cell("✗ broken", "wrong"),
    "tie": Cell("tie", "dim"),
}
_OUTDATED = "These results are an earlier command's. The latest one has not finished."


class AuditSite(Site[AuditReader]):
    template = "audit.html"

    def extent(self) -> Extent:
        return Extent(self.ended_with(REPORT_FILE))

    def overview(self) -> dict[str, Any]:
        return {
            "audit": self.reader.audit,
            "outdated": [_OUTDATED] * (self.status().state != "finished"),
        }

    def own_listings(self) -> list[Listing[Any]]:
        return [_AuditedRows(self.reader)] if (self.folder.path / RESULTS_FILE).exists() else []


class _AuditedRows(Listing[AuditReader]):
    name, title, noun, template = "rows", "Rows", "row", "audited_row.html"
    searched, search_hint = ("id", "reason"), "Row number, id or reason"

    def read(self) -> pl.DataFrame:
        rows = self.reader.frames()["results"].rename({"row": KEY, "keys": CALLS})
        # Where the LLM failed, the stored text is our error and not its reason.
        failed, text = pl.col("cause").is_not_null(), pl.col("reason")
        return rows.sort(KEY).with_columns(
            reason=pl.when(~failed).then(text), failure=pl.when(failed).then(text)
        )

    def warnings(self) -> list[str]:
        status = self.reader.status
        return [_OUTDATED] if status and status.state != "finished" else []

    def facets(self) -> dict[str, dict[str, Filter]]:
        show = {name: Filter(name, pl.col("outcome") == name) for name in ("fixed", "broken")}
        return {"show": show | {"fallback": Filter("fallback", pl.col("cause").is_not_null())}}

    def headings(self) -> list[Heading]:
        return [
            Heading(KEY, "Training row"),
            Heading("label", "Label", "strong", self.spell),
            Heading("statistical_prediction", "Statistical", spell=self.spell),
            Heading("prediction", "LLM", draw=self._answer),
            Heading("outcome", "Outcome", draw=lambda line: _OUTCOMES[line["outcome"]]),
            Heading("reason", "Its reason", "dim"),
        ]

    def item(self, key: int) -> dict[str, Any]:
        line = self.line(key)
        attempts = self.reader.calls(line[CALLS])
        return {"line": line, "outcome": _OUTCOMES[line["outcome"]], "attempts": attempts}

    def spell(self, label: object) -> str:
        audit = self.reader.audit
        return number(label, audit.statistical_score if audit and audit.metric == "rmse" else None)

    def _answer(self, line: Line) -> Cell:
        if line["cause"]:
            return Cell(f"fallback: {words(line['cause'])}", badge="warn")
        return Cell(self.spell(line["prediction"]))

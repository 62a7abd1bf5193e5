"""An audit in the viewer."""

from typing import Any

import polars as pl

from ....evaluation.audit.audit import REPORT_FILE, RESULTS_FILE
from ....evaluation.audit.reader import AuditReader
from ... import formatting
from ..listing import KEY, Cell, Heading, Listing, Option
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

    def own_listings(self) -> list[Listing]:
        return [_AuditedRows(self)] if (self.folder.path / RESULTS_FILE).exists() else []


class _AuditedRows(Listing):
    name, title, noun, template = "rows", "Rows", "row", "audited_row.html"
    searched, search_hint = ("id", "reason"), "Row number, id or reason"

    def __init__(self, site: AuditSite) -> None:
        super().__init__()
        self._site = site

    def read(self) -> pl.DataFrame:
        return self._site.reader.frames()["results"].rename({"row": KEY}).sort(KEY)

    def facets(self) -> dict[str, dict[str, Option]]:
        show = {name: Option(name, pl.col("outcome") == name) for name in ("fixed", "broken")}
        return {"show": show | {"fallback": Option("fallback", pl.col("cause").is_not_null())}}

    def headings(self) -> list[Heading]:
        return [
            Heading(KEY, "Training row"),
            Heading("label", "Label"),
            Heading("statistical_prediction", "Statistical"),
            Heading("prediction", "LLM"),
            Heading("outcome", "Outcome"),
            Heading("reason", "Its reason"),
        ]

    def cells(self, line: dict[str, Any]) -> list[Cell]:
        answer = Cell(formatting.number(line["prediction"]))
        if line["cause"]:
            answer = Cell(f"fallback: {formatting.words(line['cause'])}", badge="warn")
        return [
            Cell(str(line[KEY])),
            Cell(formatting.number(line["label"]), "strong"),
            Cell(formatting.number(line["statistical_prediction"])),
            answer,
            _OUTCOMES[line["outcome"]],
            Cell(line["reason"] or "", "dim"),
        ]

    def item(self, key: int) -> dict[str, Any]:
        line = self.line(key)
        attempts = self._site.log.attempts(line["keys"]).to_dicts()
        return {"line": line, "outcome": _OUTCOMES[line["outcome"]], "attempts": attempts}

"""The kinds of run. A new kind is one entry here, beside the code that writes it."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

from ...store.base.errors import InputError
from ...store.files.memo import Memo
from ...store.runs.run_folder import RunFolder
from .reader import RunReader


@dataclass(frozen=True)
class RunKind:
    """Each part as `module:name`, imported on first use, since some take seconds to load."""

    reader: str
    """A RunReader, behind `open_run`, `trace` and the viewer."""
    site: str
    """The Site that makes its pages."""
    summary: str
    """Prints a reader's run in the terminal."""
    trace: str = ""
    """Prints what the reader's `trace` returns."""


KINDS = {
    "predict": RunKind(
        reader="graph.trace.prediction_reader:PredictionReader",
        site="views.web.sites.prediction_site:PredictionSite",
        summary="views.terminal.reports:show_run",
        trace="views.terminal.trace:show_trace",
    ),
    "audit": RunKind(
        reader="evaluation.audit.reader:AuditReader",
        site="views.web.sites.audit_site:AuditSite",
        summary="views.terminal.audit:show_audit_run",
    ),
    "tabulate": RunKind(
        reader="graph.trace.question_readers:TableReader",
        site="views.web.sites.table_site:TableSite",
        summary="views.terminal.questions.trace:show_table_run",
        trace="views.terminal.questions.trace:show_table_row",
    ),
    "ask": RunKind(
        reader="graph.trace.question_readers:AnswerReader",
        site="views.web.sites.question_site:QuestionSite",
        summary="views.terminal.questions.trace:show_ask_run",
        trace="views.terminal.questions.trace:show_answer_steps",
    ),
    "suite": RunKind(
        reader="evaluation.suites.reader:SuiteReader",
        site="views.web.sites.suite_site:SuiteSite",
        summary="views.terminal.questions.trace:show_suite_run",
        trace="views.terminal.questions.trace:show_attempts",
    ),
}


def part_for(folder: RunFolder, part: Literal["reader", "site", "summary", "trace"]) -> Any:
    if folder.kind not in KINDS:
        raise InputError(
            f"{folder.path} holds a run of `{folder.kind}`, which this tabthink cannot read. "
            "Upgrade tabthink.",
            file=str(folder.path),
        )
    return resolve_name(f"tabthink.{getattr(KINDS[folder.kind], part)}")


def read_run(folder: RunFolder, memo: Memo | None = None) -> RunReader:
    reader: RunReader = part_for(folder, "reader")(folder, memo)
    return reader

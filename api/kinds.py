"""The kinds of run: the reader, the pages and the terminal views of each.

Each is imported on first use, since some take seconds to load.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..graph.trace.reader import RunReader
from ..store.base.errors import InputError
from ..store.files.memo import Memo
from ..store.runs.run_folder import RunFolder

if TYPE_CHECKING:
    from ..views.web.site import Site


def read_run(folder: RunFolder, memo: Memo | None = None) -> RunReader:
    match folder.kind:
        case "predict":
            from ..graph.trace.prediction_reader import PredictionReader

            return PredictionReader(folder, memo)
        case "audit":
            from ..evaluation.audit.reader import AuditReader

            return AuditReader(folder, memo)
        case "tabulate":
            from ..graph.trace.question_readers import TableReader

            return TableReader(folder, memo)
        case "ask":
            from ..graph.trace.question_readers import AnswerReader

            return AnswerReader(folder, memo)
        case "suite":
            from ..evaluation.suites.reader import SuiteReader

            return SuiteReader(folder, memo)
    raise _unknown(folder)


def open_site(folder: RunFolder, memo: Memo | None = None) -> "Site[Any]":
    reader: Any = read_run(folder, memo)
    match folder.kind:
        case "predict":
            from ..views.web.sites.prediction_site import PredictionSite

            return PredictionSite(reader)
        case "audit":
            from ..views.web.sites.audit_site import AuditSite

            return AuditSite(reader)
        case "tabulate":
            from ..views.web.sites.table_site import TableSite

            return TableSite(reader)
        case "ask":
            from ..views.web.sites.question_site import QuestionSite

            return QuestionSite(reader)
        case "suite":
            from ..views.web.sites.suite_site import SuiteSite

            return SuiteSite(reader)
    raise _unknown(folder)


def terminal_views(folder: RunFolder) -> tuple[Callable[[Any], None], Callable[..., None] | None]:
    """What prints the run's reader, and what prints one of its traces, if it has any."""
    match folder.kind:
        case "predict":
            from ..views.terminal import reports, trace

            return reports.show_run, trace.show_trace
        case "audit":
            from ..views.terminal.audit import show_audit_run

            return show_audit_run, None
        case "tabulate":
            from ..views.terminal.questions.trace import show_table_row, show_table_run

            return show_table_run, show_table_row
        case "ask":
            from ..views.terminal.questions.trace import show_answer_steps, show_ask_run

            return show_ask_run, show_answer_steps
        case "suite":
            from ..views.terminal.questions.trace import show_attempts, show_suite_run

            return show_suite_run, show_attempts
    raise _unknown(folder)


def _unknown(folder: RunFolder) -> InputError:
    return InputError(
        f"{folder.path} holds a run of `{folder.kind}`, which this tabthink cannot read. "
        "Upgrade tabthink.",
        file=str(folder.path),
    )

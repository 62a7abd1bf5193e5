"""What the commands on text and suites print: JSON, or a view for people."""

from pathlib import Path

from ....agents.llm.tokens import Estimate
from ....evaluation.suites.attention import AttentionReport
from ....evaluation.suites.report import Report
from ....evaluation.suites.runs import SuiteResult
from ....store.text.built_table import BuiltTable
from ..console import print_json, say
from ..usage import show_estimate, show_usage
from .scores import show_attention, show_report
from .tables import show_table


def show_result(
    result: BuiltTable | Estimate | Report | SuiteResult | AttentionReport,
    *,
    as_json: bool,
    out: Path | None = None,
) -> None:
    if as_json:
        print_json(result.to_json() | ({"out": str(out)} if out else {}))
    elif isinstance(result, BuiltTable):
        show_table(result, out)
    elif isinstance(result, Estimate):
        show_estimate(result)
    else:
        if isinstance(result, AttentionReport):
            show_attention(result)
        else:
            show_report(result if isinstance(result, Report) else result.report)
        if isinstance(result, SuiteResult):
            show_usage(result.usage)
            say(f"One question: tabthink trace {result.run} --row 0", style="dim")
        if out is not None:
            say(f"Wrote {out}.")

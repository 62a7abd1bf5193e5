"""An audit in the terminal: the verdict first, then what it rests on, then what to run."""

from ...evaluation.audit.reader import AuditReader
from ...evaluation.audit.report import Audit
from ...tools.metrics import METRICS
from .. import audit_findings as findings
from .console import out, plain, say, table
from .usage import show_fallbacks, show_unfinished, show_usage

_STYLES = {"helps": "bold green", "hurts": "bold red", "inconclusive": "bold yellow"}


def show_audit(audit: Audit) -> None:
    verdict = plain(audit.verdict, _STYLES[audit.verdict])
    say("Verdict: ", verdict, ". ", findings.verdict(audit))
    if audit.rows:
        _show_record(audit)
    if audit.recommendation is not None:
        say()
        say(findings.advice(audit), style="bold")
        say(audit.recommendation.command)


def _show_record(audit: Audit) -> None:
    say(
        f"{audit.llm} was given {audit.rows:,} of the {audit.hard_rows:,} hard rows among "
        f"{audit.held_out_rows:,} held-out training rows, in mode {audit.mode}."
    )
    if audit.shared:
        say(findings.shared(audit))
    say()
    metric, ties = METRICS[audit.metric], audit.rows - audit.fixed - audit.broken
    scores = [("statistical", audit.statistical_score), (audit.llm, audit.llm_score)]
    out.print(table(["reasoner", audit.metric_title], scores))
    say()
    meaning = " A row is fixed when the LLM comes closer." * (metric.task == "regression")
    say(f"Rows fixed {audit.fixed:,}, broken {audit.broken:,}, tied {ties:,}.{meaning}")
    say(f"{findings.gain(audit)} {findings.cost_of_fixes(audit)}")
    if audit.shares:
        say()
        say(findings.trust(audit))
        out.print(table(*findings.shares(audit)))
        say()
    show_fallbacks(audit.fallbacks)
    show_usage(audit.usage)
    say("Run: ", audit.run)


def show_audit_run(run: AuditReader) -> None:
    if run.audit is None:
        return show_unfinished(run.usage)
    show_audit(run.audit)
    say()
    say("Its rows are in --sql 'from results', and their prompts in --sql 'from calls'.")

"""An audit in the terminal: the verdict first, then what it rests on."""

from ...evaluation.audit.reader import AuditReader
from ...evaluation.audit.report import Audit
from .. import explanations
from .console import out, plain, say, table
from .usage import show_fallbacks, show_unfinished, show_usage

_STYLES = {"helps": "bold green", "hurts": "bold red", "inconclusive": "bold yellow"}


def show_audit(audit: Audit) -> None:
    verdict = plain(audit.verdict, _STYLES[audit.verdict])
    say("Verdict: ", verdict, ". ", explanations.verdict(audit))
    if not audit.rows:
        return
    say(
        f"{audit.llm} was given {audit.rows:,} of the {audit.hard_rows:,} hard rows among "
        f"{audit.held_out_rows:,} held-out training rows, in mode {audit.mode}."
    )
    say()
    classifying, ties = audit.metric == "accuracy", audit.rows - audit.fixed - audit.broken
    scores = [("statistical", audit.statistical_score), (audit.llm, audit.llm_score)]
    out.print(table(["reasoner", "accuracy" if classifying else "RMSE"], scores))
    say()
    meaning = "" if classifying else " A row is fixed when the LLM comes closer."
    say(f"Rows fixed {audit.fixed:,}, broken {audit.broken:,}, tied {ties:,}.{meaning}")
    say(f"{explanations.gain(audit)} {explanations.cost_of_fixes(audit)}")
    show_fallbacks(audit.fallbacks)
    show_usage(audit.usage)
    say("Run: ", audit.run)


def show_audit_run(run: AuditReader) -> None:
    if run.audit is None:
        return show_unfinished(run.usage)
    show_audit(run.audit)
    say("Its rows are in --sql 'from results', and their prompts in --sql 'from calls'.")

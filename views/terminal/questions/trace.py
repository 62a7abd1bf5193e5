"""`trace` for runs of `tabulate`, `ask` and `queries run`."""

from ....evaluation.suites.query_runs import QueryRun, QueryTrace, TableRow
from ....evaluation.suites.runs import QuestionTrace
from ....tools.answers.answer import Answer
from ....tools.sql.plain_words import describe
from ..console import out, plain, say, table
from ..usage import show_usage
from .answers import brief, show_answer, show_questions
from .scores import show_report
from .tables import cell, show_passages, show_table


def show_query_run(run: QueryRun) -> None:
    """The summary."""
    if run.folder.kind == "tabulate" and run.table is not None:
        show_table(run.table)
        return
    if run.suite is not None:
        show_report(run.suite.report())
    elif run.answers:
        say(run.answers[-1].reading)
        show_questions(run.answers)
    else:
        say("The run has no result yet. If it was stopped, the same command resumes it.")
    show_usage(run.usage)


def show_query_trace(trace: QueryTrace, *, prompts: bool = False) -> None:
    item = trace.item
    if isinstance(item, TableRow):
        values = (
            [name, plain(brief(v) if v is not None else "")] for name, v in item.values.items()
        )
        out.print(table(["column", "value"], values, f"Row {item.row}"))
        say()
        show_passages(item.passages)
    elif isinstance(item, Answer):
        for number, step in enumerate(item.steps, 1):
            say(plain(f"{number}. {step.name}: ", "bold"), step.summary)
        say()
        show_answer(item)
    else:
        _show_attempts(item)
    for call in trace.calls if prompts else ():
        say()
        say(f"Call {call['call']} ({call['step']}): {call['cause'] or 'valid'}", style="bold")
        say(call["prompt"], style="dim")
        say(call["reply"])


def _show_attempts(trace: QuestionTrace) -> None:
    question = trace.question
    say(f"{question.id}: {question.question}", style="bold")
    say(f"Gold request: {describe(question.request)}")
    say(f"Gold answer: {brief(question.answer)}")
    rows = [
        [
            attempt.given.strategy,
            cell(attempt.given.error or brief(attempt.given.answer)),
            ", ".join(f"{name} {value:.2f}" for name, value in attempt.scores.items()),
            attempt.blame,
            attempt.given.request and describe(attempt.given.request),
        ]
        for attempt in trace.attempts
    ]
    out.print(table(["strategy", "answer", "score", "missed by", "request"], rows))

"""`trace` for runs of `tabulate`, `ask` and `queries run`."""

from dataclasses import replace

from ....evaluation.suites.formats import Question
from ....evaluation.suites.reader import SuiteReader
from ....evaluation.suites.runs import QuestionTrace
from ....graph.trace.question_readers import AnswerReader, QueryTrace, TableReader, TableRow
from ....tools.answers.answer import Answer
from ....tools.sql.plain_words import describe
from ...explanations import differences
from ...formatting import brief, scores, value
from ...run_state import failure
from ..console import out, plain, say, table
from ..usage import show_calls, show_unfinished, show_usage
from .answers import show_answer, show_questions
from .scores import show_report
from .tables import cell, show_passages, show_table


def show_table_run(run: TableReader) -> None:
    if run.table is None:
        return show_unfinished(run.usage)
    show_table(replace(run.table, usage=run.usage))


def show_ask_run(run: AnswerReader) -> None:
    if run.answers:
        say(run.answers[-1].reading)
        show_questions(run.answers)
    if left := run.unanswered:
        lines = ([number, cell(question)] for number, question in left.items())
        out.print(table(["row", "question"], lines, f"Unanswered: {len(left):,}"))
    for gap in run.gaps():
        say(gap, style="yellow")
    (show_usage if run.answers else show_unfinished)(run.usage)


def show_suite_run(run: SuiteReader) -> None:
    if run.run is None:
        return show_unfinished(run.usage)
    show_report(run.run.report())
    show_usage(run.usage)


def show_table_row(trace: QueryTrace[TableRow], *, prompts: bool = False) -> None:
    values = ([name, value(item)] for name, item in trace.item.values.items())
    out.print(table(["column", "value"], values, f"Row {trace.item.row}"))
    say()
    show_passages(trace.item.passages)
    show_calls(trace.calls, prompts)


def show_answer_steps(trace: QueryTrace[Answer], *, prompts: bool = False) -> None:
    for number, step in enumerate(trace.item.steps, 1):
        say(plain(f"{number}. {step.name}: ", "bold"), step.summary)
    say()
    show_answer(trace.item)
    show_calls(trace.calls, prompts)


def show_attempts(trace: QueryTrace[QuestionTrace], *, prompts: bool = False) -> None:
    question = trace.item.question
    say(f"{question.id}: {question.question}", style="bold")
    if isinstance(question, Question):
        say(f"Gold request: {describe(question.request)}")
    else:
        say(f"Source: {question.table}" + (f"\nGold SQL: {question.sql}" if question.sql else ""))
    say(f"Gold answer: {brief(question.answer)}")
    rows = [
        [
            attempt.given.strategy,
            failure(error) if (error := attempt.given.error) else cell(brief(attempt.given.answer)),
            scores(attempt.scores),
            attempt.blame or attempt.given.status,
            describe(attempt.given.request) if attempt.given.request else attempt.given.query,
        ]
        for attempt in trace.item.attempts
    ]
    cause = "missed by" if isinstance(question, Question) else "status"
    out.print(table(["strategy", "answer", "score", cause, "request"], rows))
    for attempt in trace.item.attempts:
        if said := "" if attempt.given.error else differences(attempt.comparison):
            say(f"{attempt.given.strategy}: {said}")
    show_calls(trace.calls, prompts)

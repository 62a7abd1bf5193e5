"""Answers that another system gave as SQL, which is run in the gold query's engine."""

from collections.abc import Sequence

from ...store.base.events import Listener, Notice
from ...tools.sql.guard import SqlError
from ...tools.sql.ties import Run, rows_of
from .answers import Answers, SystemAnswer
from .formats import AnySuite, ImportedSuite, Suite
from .imported.scoring import as_answer
from .imported.sources import GoldEngine, by_table, changed


def run_sql_answers(suite: AnySuite, files: Sequence[Answers], listener: Listener) -> None:
    """Give each its `answer`, or its `error`."""
    waiting = [
        given
        for file in files
        for given in file.answers
        if given.sql is not None and given.answer is None and not (given.error or given.refused)
    ]
    if isinstance(suite, ImportedSuite):
        _on_sources(suite, waiting, listener)
    elif waiting:
        _on_reference(suite, waiting)


def _on_sources(suite: ImportedSuite, waiting: list[SystemAnswer], listener: Listener) -> None:
    ids = {given.id for given in waiting}
    needed = by_table(question for question in suite.questions if question.id in ids)
    if error := changed(suite.sources[table] for table in needed):
        raise error
    if error := changed(source for table, source in suite.sources.items() if table not in needed):
        listener(Notice(f"{error} These scores are for the old data.", "warning", error.file))
    for table, questions in needed.items():
        own = {question.id for question in questions}
        with GoldEngine(suite.sources[table], suite.today, listener) as engine:
            for given in waiting:
                if given.id in own:
                    given.answer = as_answer(_rows(given, engine.run))


def _on_reference(suite: Suite, waiting: list[SystemAnswer]) -> None:
    forms = {question.id: question.form for question in suite.questions}
    with suite.open_tables() as tables:
        for given in waiting:
            rows = _rows(given, tables.select)
            names = forms[given.id] == "names" and all(len(row) == 1 for row in rows)
            given.answer = [name for (name,) in rows] if names else as_answer(rows)


def _rows(given: SystemAnswer, run: Run) -> list[list[object]]:
    given.query = given.sql
    try:
        return rows_of(run(given.sql or ""))
    except SqlError as error:
        given.error = str(error)
        return []

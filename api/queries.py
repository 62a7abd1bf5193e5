"""`tabthink queries`: make or import a suite of questions, run strategies on it, and score them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from ..agents.llm.tokens import Estimate
from ..evaluation.suites import people
from ..evaluation.suites.answers import add_answers, read_answers_file
from ..evaluation.suites.attention import AttentionReport, measure_attention
from ..evaluation.suites.formats import AnySuite, Suite, read_suite, write_suite
from ..evaluation.suites.gold import check_gold
from ..evaluation.suites.imported.importing import Importer
from ..evaluation.suites.imported.question_file import is_file, read_questions
from ..evaluation.suites.imported.sources import changed
from ..evaluation.suites.imported.strategies import ImportedStrategies
from ..evaluation.suites.making import make_suite
from ..evaluation.suites.report import Report
from ..evaluation.suites.runs import SuiteResult, run_suite, score_files
from ..evaluation.suites.settings import ImportSettings, RunSettings, SuiteSettings
from ..evaluation.suites.sql_answers import run_sql_answers
from ..evaluation.suites.strategies import MadeStrategies, Strategies
from ..graph.ask.plain_table import withheld_in_file
from ..graph.llm_job import Job
from ..store.base.errors import InputError, check_choice
from ..store.base.events import Listener, Notice, warn
from ..store.base.wording import listed, option_name
from ..store.files.atomic import check_output
from ..store.schema.typed import typed_frame
from ..store.tables.beside import read_shown
from ..store.tables.names import find_column
from ..store.tables.options import DEFAULT_OPTIONS, ReadOptions
from ..store.tables.source import open_table
from ..store.text.built_table import read_beside
from ..views.plots import check_plot_output, write_attention_plot, write_plot


@dataclass(frozen=True)
class SuiteTable:
    """The table that a suite is made from."""

    table: Any
    key: str
    drop: Sequence[str] = ()
    options: ReadOptions = DEFAULT_OPTIONS


def make(
    given: SuiteTable, out: Path, settings: SuiteSettings, listener: Listener
) -> dict[str, Any]:
    """Write a suite, and say what is in it."""
    check_output(out, [given.table] if is_file(given.table) else [])
    name = str(given.table) if is_file(given.table) else "the data"
    if name == people.NAME:
        frame = people.people(settings.entities, settings.seed)
    else:
        frame = _without_withheld(given, listener)
    key = find_column(given.key, frame.columns, name)
    dropped = {find_column(column, frame.columns, name) for column in given.drop} - {key}
    frame = pl.DataFrame([column for column in frame if column.name not in dropped])
    suite = make_suite(frame, key, settings, listener)
    write_suite(out, suite)
    return {
        "out": str(out),
        "entities": len(suite.reference.rows),
        "plural": suite.reference.plural,
        "questions": len(suite.questions),
        "kinds": dict(Counter(question.kind for question in suite.questions)),
        "levels": list(suite.facts),
        "sample_facts": suite.facts["natural"].partition("\n\n")[0],
        "sample_question": suite.questions[0].question,
    }


def _without_withheld(given: SuiteTable, listener: Listener) -> pl.DataFrame:
    """A suite's facts are all sent to the LLM."""
    raw = open_table(given.table, given.options, listener).read()
    path, key = Path(given.table) if is_file(given.table) else None, raw.find(given.key)
    beside, shown = (read_beside(path), read_shown(path)) if path else (None, None)
    withheld = withheld_in_file(raw, key, beside[0] if beside else None, shown)
    if key in withheld:
        raise InputError(f"The column {key!r} is withheld from LLMs. Choose another key.")
    if withheld:
        listener(Notice(f"Left out what is withheld: {listed(withheld, len(withheld))}."))
    frame = typed_frame(raw, listener=listener)
    return pl.DataFrame([column for column in frame if column.name not in withheld])


def import_questions(
    source: Any, out: Path, settings: ImportSettings, options: ReadOptions, listener: Listener
) -> dict[str, Any]:
    """Write a suite of written questions, and say what is in it and what is wrong with it."""
    path = Path(source).expanduser() if is_file(source) else None
    check_output(out, [path])
    written, folder = read_questions(source, options, listener), path.parent if path else Path()
    check_output(out, {folder / each.question.table for each in written})
    importer = Importer(folder, options, settings.today or date.today(), listener)
    suite = importer.suite(written, settings.sample, settings.seed)
    write_suite(out, suite)
    return {
        "out": str(out),
        "questions": len(suite.questions),
        "sources": len(suite.sources),
        "tags": dict(Counter(question.tag for question in suite.questions if question.tag)),
        "problems": [asdict(problem) for problem in importer.problems],
    }


async def run(path: Path, out: Path, settings: RunSettings, job: Job) -> SuiteResult:
    suite, strategies, names = _planned(path, out, settings, job.listener)
    details = {"suite": str(path), "out": str(out), "strategies": names}
    async with job.start("suite", _identity(suite, settings), details) as (folder, client):
        answers = await run_suite(suite, strategies, names, folder, client)
    answers = add_answers(out, answers, suite)
    run_sql_answers(suite, [answers], job.listener)
    report = score_files(suite, [replace(answers, name=str(out))])
    return SuiteResult(report, folder.path, client.usage)


def estimate_run(path: Path, out: Path, settings: RunSettings, job: Job) -> Estimate:
    suite, strategies, names = _planned(path, out, settings, job.listener)
    prompts = (prompt for name in names for prompt in strategies.prompts(name))
    counts = {"questions": len(suite.questions), "strategies": len(names)}
    return job.estimate("suite", _identity(suite, settings), prompts, counts)


def score(
    path: Path, answers: Sequence[Path], plot: Path | None = None, listener: Listener = warn
) -> Report:
    """Score stored answers, with no call."""
    if not answers:
        raise InputError("There is no answers file to score.")
    if len(set(answers)) < len(answers):
        raise InputError("The same answers file is given twice.")
    if plot is not None:
        check_plot_output(plot, [path, *answers])
    if isinstance(suite := read_suite(path), Suite):
        check_gold(suite, listener)
    files = [read_answers_file(file, suite) for file in answers]
    run_sql_answers(suite, files, listener)
    report = score_files(suite, files)
    if plot is not None:
        write_plot(report, plot)
    return report


def attention(
    path: Path, model: str, levels: Sequence[str], plot: Path | None, listener: Listener
) -> AttentionReport:
    if plot is not None:
        check_plot_output(plot, [path])
    if not isinstance(suite := read_suite(path), Suite):
        raise InputError(
            f"{path} was imported, so it has no levels of structure to compare. Make a suite with "
            "`tabthink queries make`.",
            file=str(path),
        )
    report = measure_attention(suite, model, _names(levels), listener)
    if plot is not None:
        write_attention_plot(report, plot)
    return report


def _planned(
    path: Path, out: Path, settings: RunSettings, listener: Listener
) -> tuple[AnySuite, Strategies, list[str]]:
    suite = read_suite(path)
    strategies: Strategies
    if isinstance(suite, Suite):
        check_output(out, [path])
        if settings.notes is not None:
            raise InputError(f"{option_name('notes')} is for an imported suite, and this was made.")
        check_gold(suite, listener)
        strategies = MadeStrategies.of(suite, settings, listener)
    else:
        check_output(
            out, [path, settings.notes, *(source.path for source in suite.sources.values())]
        )
        if error := changed(suite.sources.values()):
            raise error
        strategies = ImportedStrategies(suite, settings, listener)
    names = _names(settings.strategy)
    for name in names:
        check_choice(f"For this suite, {option_name('strategy')}", name, strategies.names)
    return suite, strategies, names or list(strategies.names)


def _names(given: Sequence[str]) -> list[str]:
    names = (name.strip().replace("-", "_") for each in given for name in each.split(","))
    return list(dict.fromkeys(names))


def _identity(suite: AnySuite, settings: RunSettings) -> dict[str, Any]:
    return {"suite": suite.fingerprint, "small_model": settings.small_model}

"""`tabthink queries`: make a suite of questions, run strategies on it, and score the answers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from ..agents.llm.tokens import Estimate
from ..evaluation.suites import people
from ..evaluation.suites.formats import (
    Suite,
    add_answers,
    read_answers_file,
    read_suite,
    write_suite,
)
from ..evaluation.suites.making import SuiteSettings, make_suite
from ..evaluation.suites.report import Report, score_suite
from ..evaluation.suites.runs import SuiteResult, run_suite
from ..evaluation.suites.strategies import STRATEGIES, SuiteInputs
from ..graph.llm_job import Job
from ..store.base.errors import InputError, check_choice
from ..store.base.events import Listener
from ..store.files.atomic import check_output
from ..store.schema.typed import typed_frame
from ..store.tables.names import find_column
from ..store.tables.options import ReadOptions
from ..store.tables.source import open_table
from ..views.plots import check_plot_output, write_plot


@dataclass(frozen=True)
class SuiteTable:
    """The table that a suite is made from."""

    table: Path
    key: str
    drop: Sequence[str] = ()
    options: ReadOptions = ReadOptions()  # noqa: RUF009 (it is frozen)


def make(
    given: SuiteTable, out: Path, settings: SuiteSettings, listener: Listener
) -> dict[str, Any]:
    """Write a suite, and say what is in it."""
    check_output(out, [given.table])
    name = str(given.table)
    if name == people.NAME:
        frame = people.people(settings.entities, settings.seed)
    else:
        frame = typed_frame(
            open_table(given.table, given.options, listener).read(), listener=listener
        )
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


async def run(
    path: Path, out: Path, strategies: Sequence[str], job: Job, *, small_model: bool = False
) -> SuiteResult:
    suite, names = read_suite(path), _chosen(strategies)
    check_output(out, [path])
    inputs, details = (
        SuiteInputs.of(suite, small_model=small_model),
        {"suite": str(path), "out": str(out), "strategies": names},
    )
    async with job.start("suite", _identity(suite, small_model), details) as (folder, client):
        answers = await run_suite(suite, inputs, names, folder, client, job.listener)
    answers = add_answers(out, answers, suite)
    report = score_suite(suite, [replace(answers, name=str(out))])
    return SuiteResult(report, folder.path, client.usage)


def estimate_run(
    path: Path, out: Path, strategies: Sequence[str], job: Job, *, small_model: bool = False
) -> Estimate:
    suite, names = read_suite(path), _chosen(strategies)
    check_output(out, [path])
    inputs = SuiteInputs.of(suite, small_model=small_model)
    requests = (request for name in names for request in inputs.requests(name))
    counts = {"questions": len(suite.questions), "strategies": len(names)}
    return job.estimate("suite", _identity(suite, small_model), requests, counts)


def score(path: Path, answers: Sequence[Path], plot: Path | None = None) -> Report:
    """Score stored answers, with no call."""
    if len(set(answers)) < len(answers):
        raise InputError("The same answers file is given twice.")
    if plot is not None:
        check_plot_output(plot, [path, *answers])
    suite = read_suite(path)
    report = score_suite(suite, [read_answers_file(file, suite) for file in answers])
    if plot is not None:
        write_plot(report, plot)
    return report


def _chosen(strategies: Sequence[str]) -> list[str]:
    names = [name.strip().replace("-", "_") for given in strategies for name in given.split(",")]
    for name in names:
        check_choice("--strategy", name, STRATEGIES)
    return list(dict.fromkeys(names)) or list(STRATEGIES)


def _identity(suite: Suite, small_model: bool) -> dict[str, Any]:
    return {"suite": suite.fingerprint, "small_model": small_model}

"""Suites of questions, for Python."""

import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from ..agents.llm.settings import LLM
from ..evaluation.suites.attention import AttentionReport
from ..evaluation.suites.report import Report
from ..evaluation.suites.runs import SuiteResult
from ..evaluation.suites.settings import ImportSettings, RunSettings, SuiteSettings
from ..graph.llm_job import Job, required
from ..store.base.events import warn
from ..store.files.atomic import PathLike
from ..store.tables.options import DateOrder, DecimalMark, ReadOptions
from . import queries
from .blocking import blocking


def make_suite(
    table: Any,
    *,
    key: str,
    out: PathLike,
    entities: int = SuiteSettings.entities,
    questions: int = SuiteSettings.questions,
    seed: int = 0,
    kind: str | Sequence[str] = (),
    conditions: int | Sequence[int] = (),
    drop: str | Sequence[str] = (),
    sheet: str | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    header: bool = True,
) -> dict[str, Any]:
    """Turn a table into questions with gold answers, as `tabthink queries make` does.

    Args:
        table: A path, a frame, or "faker:people".
        key: The column that names each row.
        out: The JSON Lines file to write.
        entities: How many rows to use.
        questions: How many in all; a request has three wordings.
        seed: The same seed gives the same suite.
        kind: Only these kinds of request.
        conditions: Only requests with so many conditions.
        drop: Columns to leave out.
        sheet, date_order, decimal, encoding, header: How to read a file.

    Returns:
        What the command prints with `--json`.

    Example:
        make_suite(players, key="name", out="players.jsonl", entities=20, questions=24)
    """
    settings = SuiteSettings(entities, questions, seed, _several(kind), _several(conditions))
    options = ReadOptions(sheet, date_order, decimal, encoding, header)
    given = queries.SuiteTable(table, key, _several(drop), options)
    return queries.make(given, _path(out), settings, warn)


def import_suite(
    questions: Any,
    *,
    out: PathLike,
    sample: int | None = None,
    seed: int = 0,
    today: date | str | None = None,
    sheet: str | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Make a suite of your own questions, as `tabthink queries import` does.

    Args:
        questions: A path, a frame or a list of dicts, with `question`, `table`, `sql` or `answer`,
            and optionally `id`, `tag` and `evidence`. A `table` is a path from the questions' file,
            or else from the current folder.
        out: The JSON Lines file to write.
        sample: Draw only so many questions.
        seed: The same seed draws the same questions.
        today: The date that the suite takes for today's.
        sheet, encoding: How to read the questions' file.
        date_order, decimal: How to read the tables.

    Returns:
        What the command prints with `--json`. Each of its `problems` is also a warning.

    Example:
        asked = {"question": "How many?", "table": "sales.csv", "sql": "select count(*) from data"}
        import_suite([asked], out="suite.jsonl")
    """
    settings = ImportSettings(sample, seed, today)  # type: ignore[arg-type]  # It parses text.
    options = ReadOptions(sheet, date_order, decimal, encoding)
    return queries.import_questions(questions, _path(out), settings, options, warn)


async def arun_suite(
    suite: PathLike,
    *,
    out: PathLike,
    llm: LLM | None = None,
    strategy: str | Sequence[str] = (),
    table_tokens: int = RunSettings.table_tokens,
    small_model: bool = False,
    yes: bool = False,
    notes: Any = None,
    bare: bool = True,
    run: PathLike | None = None,
) -> SuiteResult:
    """Have an LLM answer a suite by each strategy, as `tabthink queries run` does.

    Args:
        suite: A file that `make_suite` or `import_suite` wrote.
        out: The answers file to write.
        llm: The model.
        strategy: One or several; by default, all that apply to the suite.
        table_tokens: For an imported suite, the most tokens of rows in a prompt.
        small_model: Short prompts and replies, for a very small LLM.
        yes: Let `ask` add columns, however many calls that takes.
        notes: For all the questions. By default, tabthink-notes.md beside each source.
        bare: Have `ask` give only the columns asked for, unrounded, as a gold answer does.
        run: The run folder; by default, one under tabthink-runs/. The same call resumes it.

    Returns:
        The scores as `report`, with the `run` folder and its `usage`.

    Example:
        result = run_suite("suite.jsonl", out="mini.jsonl", llm=LLM("gpt-4o-mini"))
        result.report.accuracy["ask"]
    """
    settings = RunSettings(_several(strategy), table_tokens, small_model, yes, notes, bare)
    return await queries.run(_path(suite), _path(out), settings, Job(required(llm), run, warn))


run_suite = blocking(arun_suite)


def score_suite(
    suite: PathLike, answers: PathLike | Sequence[PathLike], *, plot: PathLike | None = None
) -> Report:
    """Score stored answers with no call, as `tabthink queries score` does.

    Args:
        suite: The suite's file.
        answers: One answers file, or several to compare pair by pair.
        plot: A PNG, SVG or PDF file to draw the scores in.

    Returns:
        A report whose fields are the keys of `--json`.

    Example:
        score_suite("suite.jsonl", ["mini.jsonl", "large.jsonl"]).accuracy
    """
    files = [_path(file) for file in _several(answers)]
    return queries.score(_path(suite), files, None if plot is None else _path(plot))


def suite_attention(
    suite: PathLike,
    *,
    model: PathLike,
    level: str | Sequence[str] = (),
    plot: PathLike | None = None,
) -> AttentionReport:
    """Measure a local model's attention to the facts, as `tabthink queries attention` does.

    Args:
        suite: A file that `make_suite` wrote.
        model: A causal language model's name on Hugging Face, or its folder.
        level: One or several levels of structure; by default, all.
        plot: A PNG, SVG or PDF file to draw the attention by layer in.

    Example:
        suite_attention("players.jsonl", model="HuggingFaceTB/SmolLM2-360M-Instruct").levels
    """
    drawn = None if plot is None else _path(plot)
    return queries.attention(_path(suite), str(model), _several(level), drawn, warn)


def _several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | int | os.PathLike) else list(given)


def _path(path: PathLike) -> Path:
    return Path(path).expanduser()

"""The command line. Each command imports what it needs, so that `--help` stays quick."""

import atexit
import gc
import sys
from copy import copy
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from . import __version__
from .agents.questions.settings import AskSettings, TextSettings
from .agents.reasoners.settings import Reasoning
from .evaluation.leaderboard.settings import ScoreSettings
from .evaluation.suites.settings import ImportSettings, RunSettings, Standard, SuiteSettings
from .graph.fit.settings import FitSettings, Roles, WorkerSettings
from .graph.predict.settings import OutputSettings, ServeSettings
from .store.base.errors import InputError
from .store.base.events import Listener
from .store.tables.options import ReadOptions
from .views.agent_replies import ReplyLimits
from .views.terminal.console import confirm, reporting, show
from .views.terminal.exits import STOPPED, run_command
from .views.terminal.options.commands import Commands, command
from .views.terminal.options.groups import (
    Escape,
    Json,
    LLMOptions,
    RunOption,
    argument,
    grouped,
    option,
)

app = typer.Typer(
    cls=Commands,
    help="Make language models useful on tables, and check their work.",
    epilog="Each command has its own --help. With no key, start with:\ntabthink demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
queries = typer.Typer(
    cls=Commands,
    help="Measure how well models answer questions on data.",
    epilog="Example:\ntabthink queries import questions.csv --out suite.jsonl",
    no_args_is_help=True,
)
app.add_typer(queries, name="queries", rich_help_panel="Evaluate")

ModelArgument = Annotated[Path, argument("A folder that `fit` or `export` wrote.", "MODEL")]
DataArgument = Annotated[
    Path, argument("A CSV, Parquet, JSON, Excel or database file, a folder, or a pattern.", "DATA")
]
RunArgument = Annotated[Path, argument("A run folder.", "RUN")]
SuiteArgument = Annotated[Path, argument("What `queries make` or `queries import` wrote.", "SUITE")]
PredictionsOption = Annotated[
    Path | None, option("Your own models' predictions, joined on the id column.", "FILE")
]
FailOnDrift = Annotated[
    bool, typer.Option("--fail-on-drift", help="Exit with status 1 if a column has drifted.")
]
Limit = Annotated[int | None, option("Only the first N rows.", "N")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tabthink {__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


@command(app, "Start", "demo --out demo")
@grouped
def demo(
    *,
    out: Annotated[Path, option("Where to put its files.", "DIR")] = Path("tabthink-demo"),
    preset: Annotated[Literal["fast", "default"], option("Which pool to train.")] = "default",
    data_only: Annotated[
        bool, typer.Option("--data-only", help="Only write the files that the manual uses.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Fit, predict and trace a real data set, and replay a report, with no key and no network."""
    from .api.demo import demo, write_demo_data
    from .views.terminal.reports import show_demo, show_demo_data

    if data_only:
        return show(write_demo_data(out), show_demo_data, as_json)
    with reporting() as listener:
        report = demo(out, FitSettings(preset), listener)
    show(report, show_demo, as_json)


@command(app, "Predict", "fit train.csv --target churn --id customer --out model")
@grouped
def fit(
    data: DataArgument,
    *,
    target: Annotated[str, option("The column to predict.", "COL")],
    out: Annotated[Path, option("The model folder to write.", "MODEL")],
    task: Annotated[
        Literal["classification", "regression"] | None, option("By default, inferred.")
    ] = None,
    fitting: FitSettings,
    columns: Roles,
    predictions: PredictionsOption = None,
    as_json: Json = False,
    reading: ReadOptions,
) -> None:
    """Train a pool of models and its reasoner on a table."""
    from .api.fit import FitInput, fit
    from .views.terminal.reports import show_fit

    given = FitInput(data, target, task, columns, predictions, reading)
    with reporting() as listener:
        report = fit(given, out, fitting, listener)
    show(report, show_fit, as_json)


@command(app, "Predict", "predict model new.csv --out predictions.csv --reasons 3")
@grouped
def predict(
    model: ModelArgument,
    data: DataArgument,
    *,
    out: Annotated[Path, option("The .csv, .parquet or .duckdb file to write.", "FILE")],
    output: OutputSettings,
    quick: Annotated[
        bool,
        typer.Option("--quick", help="Let a few cheap models decide the rows they are sure of."),
    ] = False,
    fail_on_drift: FailOnDrift = False,
    predictions: PredictionsOption = None,
    limit: Limit = None,
    run: RunOption = None,
    as_json: Json = False,
    llm: LLMOptions,
    reasoning: Reasoning,
    reading: ReadOptions,
    escape: Escape = True,
    workers: WorkerSettings,
) -> None:
    """Predict each row of a table, and keep its trace. The same command resumes a stopped run."""
    from .api.predict import PredictInput, estimate_prediction, predict
    from .graph.predict.job import JobSettings
    from .views.terminal.reports import show_prediction
    from .views.terminal.shipping import drift_faults, exit_if_any
    from .views.terminal.usage import show_estimate

    given = PredictInput(model, data, predictions, reading)
    job = JobSettings(reasoning, llm.settings(), run, limit=limit, quick=quick, **asdict(workers))
    if llm.dry_run:
        with reporting() as listener:
            estimate = estimate_prediction(given, out, output, job, listener)
        return show(estimate, show_estimate, as_json)
    with reporting() as listener:
        report = predict(given, out, output, job, listener, escape)
    show(report, show_prediction, as_json)
    if fail_on_drift:
        exit_if_any(drift_faults(report["drift"], report["rows"]))


@command(app, "Evaluate", "evaluate model holdout.csv --by region")
@grouped
def evaluate(
    model: ModelArgument,
    data: Annotated[
        Path | None, argument("A labelled table. By default, the training rows.", "DATA")
    ] = None,
    *,
    scoring: ScoreSettings,
    against: Annotated[
        Path | None, option("Another model, to compare pair by pair.", "MODEL")
    ] = None,
    fail_if_worse: Annotated[
        bool,
        typer.Option("--fail-if-worse", help="Exit with status 1 if clearly worse than --against."),
    ] = False,
    fail_on_drift: FailOnDrift = False,
    predictions: PredictionsOption = None,
    limit: Limit = None,
    run: Annotated[
        Path | None,
        option(
            "A run to score (DATA may then be just ids and labels), or the folder for a new one.",
            "RUN",
        ),
    ] = None,
    as_json: Json = False,
    llm: LLMOptions,
    reasoning: Reasoning,
    reading: ReadOptions,
    workers: WorkerSettings,
) -> None:
    """Rank a model against its own pool and the usual ensembles."""
    from .api.evaluate import estimate_evaluation, evaluate
    from .evaluation.leaderboard.evaluating import Evaluation
    from .graph.predict.job import JobSettings
    from .views.terminal.leaderboard import show_leaderboard
    from .views.terminal.shipping import comparison_faults, drift_faults, exit_if_any
    from .views.terminal.usage import show_estimate

    if fail_if_worse and against is None:
        raise InputError("--fail-if-worse needs --against MODEL.")
    evaluation = Evaluation(data, None, predictions, scoring, reading, against, fail_on_drift)
    job = JobSettings(reasoning, llm.settings(), run, limit=limit, **asdict(workers))
    if llm.dry_run:
        with reporting() as listener:
            estimate = estimate_evaluation(model, evaluation, job, listener)
        return show(estimate, show_estimate, as_json)
    with reporting() as listener:
        board = evaluate(model, evaluation, job, listener)
    show(board, show_leaderboard, as_json)
    faults = drift_faults(board.drift, board.rows) if fail_on_drift else []
    exit_if_any(faults + (comparison_faults(board) if fail_if_worse else []))


@command(app, "Predict", "export model --out shipped")
def export(
    model: ModelArgument,
    *,
    out: Annotated[Path, option("The folder to write.", "DIR")],
    as_json: Json = False,
) -> None:
    """Write a model with no training row, id or label, and say what that costs."""
    from .api.export import export_model
    from .graph.fit.model import load_model
    from .views.terminal.shipping import show_export

    with reporting() as listener:
        report = export_model(load_model(model), out, listener, model)
    show(report, show_export, as_json)


@command(app, "Predict", "serve shipped --port 8000")
@grouped
def serve(
    model: ModelArgument,
    *,
    settings: ServeSettings,
    threshold: Annotated[str | None, option("By default, as fitted.", "CLASS=P")] = None,
    as_json: Json = False,
) -> None:
    """Answer POST /predict with a model, in batches of the requests that come together."""
    from .api.blocking import run_blocking
    from .api.serve import serve_model
    from .graph.fit.model import load_model
    from .views.terminal.shipping import show_address

    report = partial(show_address, as_json=as_json)
    run_blocking(serve_model(load_model(model), settings, threshold, report))


@command(app, "Evaluate", "audit model --share review --llm gpt-4o-mini --dry-run")
@grouped
def audit(
    model: ModelArgument,
    *,
    rows: Annotated[int, option("How many hard training rows to ask about.", "N")] = 200,
    seed: Annotated[int, option("Seeds the sample of rows.", "N")] = 0,
    threshold: Annotated[
        str | None, option("The one you will predict with, for --hard-share.", "CLASS=P")
    ] = None,
    run: RunOption = None,
    as_json: Json = False,
    llm: LLMOptions,
    reasoning: Reasoning,
) -> None:
    """Find out whether an LLM is worth paying for on this model's data."""
    from .api.audit import audit_model, estimate_audit
    from .evaluation.audit.audit import AuditSettings
    from .views.terminal.audit import show_audit
    from .views.terminal.usage import show_estimate

    settings = AuditSettings(
        llm.required(), replace(reasoning, threshold=threshold), rows, seed, run
    )
    if llm.dry_run:
        return show(estimate_audit(model, settings), show_estimate, as_json)
    with reporting() as listener:
        report = audit_model(model, settings, listener)
    show(report, show_audit, as_json)


@command(app, "Predict", "suspects model --out suspects.csv")
def suspects(
    model: ModelArgument,
    *,
    out: Annotated[Path, option("The .csv or .parquet file to write.", "FILE")],
    as_json: Json = False,
    escape: Escape = True,
) -> None:
    """List the training rows whose labels are probably wrong, most doubtful first."""
    from .api.suspects import suspects
    from .views.terminal.reports import show_suspects

    with reporting() as listener:
        report = suspects(model, out, listener, escape)
    show(report, show_suspects, as_json)


@command(app, "Look at a run", "trace runs/week-12 --row 7")
def trace(
    run: RunArgument,
    row: Annotated[int | None, option("Show the steps of this row, from 0.", "N")] = None,
    id: Annotated[str | None, option("The same, by the value in the id column.", "VALUE")] = None,
    prompts: Annotated[bool, typer.Option("--prompts", help="Show prompts and replies.")] = False,
    full: Annotated[
        bool, typer.Option("--full", help="Show the steps that had no effect, too.")
    ] = False,
    sql: Annotated[str | None, option("Query the run, as in 'from results'.", "QUERY")] = None,
    export: Annotated[Path | None, option("Write the run as one DuckDB file.", "FILE")] = None,
    as_json: Json = False,
) -> None:
    """Summarise a run, show one row's steps, or query it."""
    from .api.kinds import terminal_views
    from .api.trace import trace
    from .views.terminal.trace_command import show_result

    folder, result = trace(run, row, id, sql, export)
    show_result(result, *terminal_views(folder), as_json=as_json, prompts=prompts, full=full)


@command(app, "Evaluate", "bench sets --out results --preset fast --seeds 3")
@grouped
def bench(
    folder: Annotated[Path, argument("A folder with a table file for each data set.", "FOLDER")],
    *,
    out: Annotated[Path, option("The folder for the results.", "DIR")],
    seeds: Annotated[int, option("How many seeds, counting from --seed.", "N")] = 5,
    sweep: Annotated[
        list[str] | None,
        option(
            "Vary k, distance, pool, preset, threshold, mode, names or temperature; repeatable.",
            "SETTING=A,B",
        ),
    ] = None,
    target: Annotated[
        str | None, option("The column to predict. By default `target`, or else the last.", "COL")
    ] = None,
    task: Annotated[
        Literal["classification", "regression"] | None, option("By default, inferred for each.")
    ] = None,
    rows: Annotated[int | None, option("Sample a larger data set down to N rows.", "N")] = None,
    fitting: FitSettings,
    as_json: Json = False,
    llm: LLMOptions,
    reasoning: Reasoning,
    reading: ReadOptions,
) -> None:
    """Rank the methods over many data sets and seeds. The same command resumes."""
    from .api.bench import bench, estimate_bench
    from .evaluation.bench.plan import BenchSettings
    from .graph.predict.job import JobSettings
    from .views.terminal.bench import show_bench
    from .views.terminal.usage import show_estimate

    job = JobSettings(reasoning, llm.settings(), jobs=fitting.jobs, ray=fitting.ray)
    settings = BenchSettings(fitting, job, seeds, sweep or (), target, task, rows, reading)
    if llm.dry_run:
        with reporting() as listener:
            estimate = estimate_bench(folder, out, settings, listener)
        return show(estimate, show_estimate, as_json)
    with reporting() as listener:
        report = bench(folder, out, settings, listener)
    show(report, show_bench, as_json)


@command(app, "Look at a run", "view runs/week-12")
def view(
    run: RunArgument,
    port: Annotated[int | None, option("By default 7878, or any free one.", "N")] = None,
    export: Annotated[
        Path | None, option("Write one file to share, in place of serving.", "FILE.html")
    ] = None,
    rows: Annotated[int | None, option("The most rows to export; by default 200.", "N")] = None,
    with_features: Annotated[
        bool, typer.Option("--with-features", help="Put feature values in the export.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Look through a run in the browser, finished or still being written."""
    from .api.view import ViewSettings, view
    from .views.terminal.view import show_view

    view(run, ViewSettings(port, export, rows, with_features), partial(show_view, as_json=as_json))


@command(app, "Ask", 'ask sales.csv "Which shop sold most?" --llm gpt-4o-mini')
@grouped
def ask(
    source: Annotated[
        str | None,
        argument("A table, a database, a text, a folder, or postgresql://...", "SOURCE"),
    ] = None,
    question: Annotated[str | None, argument("The question, in quotes.", "QUESTION")] = None,
    *,
    questions: Annotated[
        Path | None, option("A file with one question on each line.", "FILE")
    ] = None,
    follow_up: Annotated[
        bool, typer.Option("--follow-up", help="Read those questions as one conversation.")
    ] = False,
    sql: Annotated[str | None, option("Run your own SELECT, with no LLM.", "QUERY")] = None,
    also: Annotated[list[Path] | None, option("Add this file's tables.", "FILE")] = None,
    reference: Annotated[
        Path | None, option("Run the query on this trusted table too, and compare.", "FILE")
    ] = None,
    out: Annotated[Path | None, option("Write the result: a table, or a chart.", "FILE")] = None,
    llm: LLMOptions,
    settings: AskSettings,
    run: RunOption = None,
    as_json: Json = False,
    text: TextSettings,
    reading: ReadOptions,
    escape: Escape = True,
) -> None:
    """Answer a question on tables or text with SQL, and check it. With no question, converse."""
    from .api.ask import AskOptions, ask_source, estimate_answers
    from .api.blocking import run_blocking
    from .api.conversation import converse
    from .graph.ask.given import GivenSource, typed_source
    from .graph.llm_job import Job
    from .views.terminal.questions.answers import show_answers
    from .views.terminal.questions.conversation import Terminal

    if text.recall is not None and question is None:
        source, question = None, source
    data = None if source is None else typed_source(source)
    given = GivenSource(data, text, reading, also=also, reference=reference)
    asking = AskOptions(
        question=question,
        file=questions,
        sql=sql,
        follow_up=follow_up,
        out=out,
        escape=escape,
        settings=settings,
        confirm=confirm if sys.stdin.isatty() and sys.stderr.isatty() else None,
    )

    def job(listener: Listener) -> Job:
        return Job(llm.or_default().required(), run, listener)

    if asking.is_empty and sys.stdin.isatty() and not llm.dry_run:
        terminal = Terminal(as_json=as_json)
        return converse(given, asking, job(terminal.listen), terminal)
    with reporting() as listener:
        if llm.dry_run:
            from .views.terminal.questions.results import show_result

            return show_result(estimate_answers(given, asking, job(listener)), as_json=as_json)
        answers = run_blocking(ask_source(given, asking, partial(job, listener), listener))
    show_answers(answers, single=asking.single, as_json=as_json)
    if any(answer.has_losses for answer in answers):
        sys.exit(STOPPED)


@command(app, "Ask", "describe budget.xlsx")
@grouped
def describe(
    source: Annotated[
        str, argument("A table, a workbook, a database, a folder, or postgresql://...", "SOURCE")
    ],
    *,
    as_json: Json = False,
    reading: ReadOptions,
) -> None:
    """Show how a source is read: its tables, columns, types and notes, and what is skipped."""
    from .api.describe import describe_source
    from .graph.ask.given import typed_source
    from .views.terminal.questions.description import show_description

    show(describe_source(typed_source(source), reading), show_description, as_json)


@command(app, "Ask", "tabulate notes/ --out players.csv --llm gpt-4o-mini")
@grouped
def tabulate(
    sources: Annotated[
        list[Path] | None, argument("Text files, folders, or one table.", "SOURCE")
    ] = None,
    *,
    out: Annotated[Path, option("The CSV or Parquet file to write.", "FILE")],
    llm: LLMOptions,
    run: RunOption = None,
    as_json: Json = False,
    text: TextSettings,
    reading: ReadOptions,
    escape: Escape = True,
) -> None:
    """Have an LLM build a table from text, with the passage behind every cell."""
    from .api.blocking import run_blocking
    from .api.tabulate import estimate_table, tabulate_source
    from .graph.ask.given import GivenSource
    from .graph.llm_job import Job
    from .views.terminal.questions.results import show_result

    source = GivenSource(sources or None, text, reading)
    with reporting() as listener:
        job = Job(llm.or_default().required(), run, listener)
        if llm.dry_run:
            return show_result(estimate_table(source, job, out), as_json=as_json)
        table = run_blocking(tabulate_source(source, job, out, escape=escape))
    show_result(table, as_json=as_json, out=out)
    if table.has_losses:
        sys.exit(STOPPED)


@command(app, "Ask", "report shop.sqlite --questions review.toml --out june.html")
@grouped
def report(
    source: Annotated[
        str, argument("A table, a database, a text, a folder, or postgresql://...", "SOURCE")
    ],
    *,
    questions: Annotated[
        Path, option("One question on each line, or a file that --save wrote.", "FILE")
    ],
    out: Annotated[Path, option("The .html or .xlsx file to write.", "FILE")],
    save: Annotated[Path | None, option("Keep each question with its SQL.", "FILE.toml")] = None,
    title: Annotated[str | None, option("The report's heading.", "TEXT")] = None,
    also: Annotated[list[Path] | None, option("Add this file's tables.", "FILE")] = None,
    llm: LLMOptions,
    settings: AskSettings,
    run: RunOption = None,
    as_json: Json = False,
    text: TextSettings,
    reading: ReadOptions,
) -> None:
    """Answer a file of questions as one page or workbook. A saved review replays with no LLM."""
    from .api.blocking import run_blocking
    from .api.report import ReportOptions, estimate_report, write_answers
    from .graph.ask.given import GivenSource, typed_source
    from .graph.llm_job import Job
    from .views.terminal.questions.report import show_report
    from .views.terminal.usage import show_estimate

    given = GivenSource(typed_source(source), text, reading, also=also)
    asks = confirm if sys.stdin.isatty() and sys.stderr.isatty() else None
    options = ReportOptions(
        questions=questions, out=out, save=save, title=title, settings=settings, confirm=asks
    )
    with reporting() as listener:
        chosen = llm.or_default().settings()
        job = None if chosen is None else partial(Job, chosen, run, listener)
        if job is not None and llm.dry_run:
            return show(estimate_report(given, options, job()), show_estimate, as_json)
        written = run_blocking(write_answers(given, options, job, listener))
    show(written, lambda w: show_report(w.answers, w.failed, w.out, w.saved), as_json)
    if written.failed or any(answer.has_losses for answer in written.answers):
        raise typer.Exit(STOPPED)


@command(app, "Ask", "mcp shop.sqlite --notes notes.md")
@grouped
def mcp(
    sources: Annotated[
        list[str] | None, argument("Tables, workbooks or databases.", "SOURCE")
    ] = None,
    *,
    model: Annotated[Path | None, option("Offer this model's predictions.", "MODEL")] = None,
    limits: ReplyLimits,
    llm: LLMOptions,
    settings: AskSettings,
    run: RunOption = None,
    reading: ReadOptions,
) -> None:
    """Serve tables to another agent over stdio, with guarded and checked SQL."""
    from .api.blocking import run_blocking
    from .api.mcp_server import serve_tools
    from .graph.ask.given import GivenSource, typed_source
    from .graph.llm_job import Job

    given = None
    if sources:
        first, *others = map(typed_source, sources)
        given = GivenSource(first, options=reading, also=others or None)
    elif model is None or llm.llm is not None:
        raise InputError("Give a SOURCE to serve. Only --model needs none.")
    if llm.dry_run:
        raise InputError("`mcp` cannot know its questions beforehand, so it has no dry run.")
    with reporting() as listener:
        chosen = llm.settings()
        job = None if chosen is None else partial(Job, chosen, run, listener)
        run_blocking(serve_tools(given, model, settings, limits, job, listener))


@command(queries, "Evaluate", "queries make players.csv --key name --out suite.jsonl", "make")
@grouped
def make_suite(
    table: Annotated[Path, argument("Any table, or faker:people for a synthetic one.", "TABLE")],
    *,
    key: Annotated[str, option("The column that names each row.", "COL")],
    out: Annotated[Path, option("The JSON Lines file to write.", "SUITE")],
    size: SuiteSettings,
    kind: Annotated[list[str] | None, option("Only this kind of request.", "NAME")] = None,
    conditions: Annotated[list[int] | None, option("Only so many conditions.", "N")] = None,
    drop: Annotated[list[str] | None, option("Leave this column out.", "COL")] = None,
    as_json: Json = False,
    reading: ReadOptions,
) -> None:
    """Turn a table into questions with gold answers, with no LLM."""
    from .api.queries import SuiteTable, make
    from .views.terminal.questions.scores import show_suite

    settings = replace(size, kinds=kind or (), conditions=conditions or ())
    with reporting() as listener:
        made = make(SuiteTable(table, key, drop or (), reading), out, settings, listener)
    show(made, show_suite, as_json)


@command(queries, "Evaluate", "queries import questions.csv --out suite.jsonl", "import")
@grouped
def import_suite(
    file: Annotated[
        Path, argument("JSON Lines or a table, with question, table, and sql or answer.", "FILE")
    ],
    *,
    out: Annotated[Path, option("The JSON Lines file to write.", "SUITE")],
    settings: ImportSettings,
    as_json: Json = False,
    reading: ReadOptions,
) -> None:
    """Turn your own questions into a suite, and check their gold queries, with no LLM."""
    from .api.queries import import_questions
    from .views.terminal.questions.scores import show_import

    with reporting() as listener:
        imported = import_questions(file, out, settings, reading, listener)
    show(imported, show_import, as_json)


@command(queries, "Evaluate", "queries run suite.jsonl --out mini.jsonl --llm gpt-4o-mini", "run")
@grouped
def run_suite(
    suite: SuiteArgument,
    *,
    out: Annotated[Path, option("The JSON Lines file to write.", "ANSWERS")],
    settings: RunSettings,
    standard: Standard,
    run: RunOption = None,
    as_json: Json = False,
    llm: LLMOptions,
) -> None:
    """Have an LLM answer a suite by each strategy, and score the answers."""
    from .api import queries
    from .api.blocking import run_blocking
    from .graph.llm_job import Job
    from .views.terminal.questions.results import show_result
    from .views.terminal.questions.scores import exit_if_under

    with reporting() as listener:
        job = Job(llm.required(), run, listener)
        if llm.dry_run:
            return show_result(queries.estimate_run(suite, out, settings, job), as_json=as_json)
        result = run_blocking(queries.run(suite, out, settings, job))
    show_result(result, as_json=as_json, out=out)
    exit_if_under(result.report, standard.fail_under)


@command(queries, "Evaluate", "queries score suite.jsonl mini.jsonl other.jsonl", "score")
@grouped
def score_suite(
    suite: SuiteArgument,
    answers: Annotated[list[Path], argument("Stored answers, from any system.", "ANSWERS")],
    *,
    plot: Annotated[Path | None, option("Draw the scores, as PNG, SVG or PDF.", "FILE")] = None,
    standard: Standard,
    as_json: Json = False,
) -> None:
    """Score stored answers with no call, and compare several files pair by pair."""
    from .api.queries import score
    from .views.terminal.questions.results import show_result
    from .views.terminal.questions.scores import exit_if_under

    with reporting() as listener:
        report = score(suite, answers, plot, listener)
    show_result(report, as_json=as_json, out=plot)
    exit_if_under(report, standard.fail_under)


@command(queries, "Evaluate", "queries attention suite.jsonl --model ./smollm2", "attention")
def measure_attention(
    suite: Annotated[Path, argument("A suite that `queries make` wrote.", "SUITE")],
    model: Annotated[str, option("A language model on Hugging Face, or its folder.", "NAME")],
    level: Annotated[list[str] | None, option("Only this level of structure.", "NAME")] = None,
    plot: Annotated[Path | None, option("Draw it by layer, as PNG, SVG or PDF.", "FILE")] = None,
    as_json: Json = False,
) -> None:
    """Measure how much a local model attends to the facts that a request is about."""
    from .api.queries import attention
    from .views.terminal.questions.results import show_result

    with reporting() as listener:
        report = attention(suite, model, level or (), plot, listener)
    show_result(report, as_json=as_json, out=plot)


def _narrowed(names: list[str]) -> typer.Typer:
    """Typer builds every option of every command, though one is run."""
    known = app.registered_commands
    chosen = [c for c in known if [c.name or getattr(c.callback, "__name__", "")] == names]
    if not chosen:
        return app
    one = copy(app)
    one.registered_commands, one.registered_groups = chosen, []
    return one


def main() -> None:
    # At the usual 700, the collector goes over the libraries again and again as they load.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    run_command(_narrowed(sys.argv[1:2]))


if __name__ == "__main__":
    main()

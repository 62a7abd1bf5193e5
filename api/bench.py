"""`tabthink bench`: the leaderboard over a folder of data sets, several seeds and sweeps."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..agents.llm.tokens import Estimate, total_estimate
from ..evaluation.bench.data import find_tables, screen_tables
from ..evaluation.bench.folder import BenchFolder, writing_bench
from ..evaluation.bench.plan import BenchSettings
from ..evaluation.bench.report import BenchReport, results_table, task_reports
from ..evaluation.bench.runner import Bench
from ..store.base.events import Listener
from ..store.files.atomic import check_output
from ..store.tables.writing import write_table
from ..views.plots import save_diagram
from ..views.terminal.bench import task_title


def bench(data: Path, out: Path, settings: BenchSettings, listener: Listener) -> BenchReport:
    """Run the trials that `out` lacks, and write the results of all that were asked for."""
    with _opened(data, out, settings, listener) as (runner, folder):
        trials = runner.trials()
        report = BenchReport(
            out=str(out),
            seeds=settings.seeds,
            trials=len(trials),
            reused=runner.reused,
            fallbacks=sum(trial.fallbacks for trial in trials),
            skipped=runner.skipped,
            tasks=task_reports(trials),
        )
        files = [out / "results.csv", out / "summary.json"]
        write_table(files[0], results_table(trials), listener=listener)
        for task in report.tasks:
            diagrams = [out / f"critical-difference-{task.task}.{end}" for end in ("svg", "png")]
            save_diagram(task.ranking, task_title(task, settings.seeds), diagrams)
            files += diagrams
        report = replace(report, files=list(map(str, files)))
        folder.write_json(files[1].name, report.to_json())
    return report


def estimate_bench(data: Path, out: Path, settings: BenchSettings, listener: Listener) -> Estimate:
    """What its LLM would still cost. Nothing is sent, but the pools are trained and kept."""
    with _opened(data, out, settings, listener) as (runner, _):
        each = runner.estimates()
    counts: Counter[str] = Counter(trials=len(each))
    for estimate in each:
        counts.update(estimate.counts)
    return total_estimate(each, counts, settings.job.llm)


@contextmanager
def _opened(
    data: Path, out: Path, settings: BenchSettings, listener: Listener
) -> Iterator[tuple[Bench, BenchFolder]]:
    tables = find_tables(data)
    check_output(out, [data], folder=True)
    skipped = screen_tables(tables, settings, listener)
    with writing_bench(out, settings.identity()) as folder:
        yield Bench(tables, skipped, settings, folder, listener), folder

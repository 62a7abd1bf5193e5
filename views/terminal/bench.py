"""A benchmark in the terminal."""

from ...evaluation.bench.ranks import fewest_data_sets
from ...evaluation.bench.report import BenchReport, TaskReport
from ...evaluation.leaderboard.methods import STEP_ONE, TABTHINK, WITH_LLM, kind_of
from ...store.base.wording import counted
from ...store.runs.journal import dollars
from ...tools.metrics import METRICS
from ..formatting import number
from .console import out, plain, say, table


def show_bench(report: BenchReport) -> None:
    for task in report.tasks:
        say(task_title(task, report.seeds), style="bold")
        _show_data_sets(task)
        _show_ranks(task)
        if len(task.sweeps) > 1:
            _show_sweeps(task)
        say()
    if report.skipped:
        say(f"Skipped: {', '.join(report.skipped)}.", style="yellow")
    if report.fallbacks:
        rows = counted(report.fallbacks, "row")
        text = f"{rows} fell back to the statistical answer. The same command tries them again."
        say(text, style="yellow")
    say(f"{counted(report.trials, 'trial')}, {report.reused:,} of them finished earlier. Wrote:")
    for file in report.files:
        say("  ", file)


def task_title(task: TaskReport, seeds: int) -> str:
    counts = f"{counted(len(task.scores), 'data set')}, {counted(seeds, 'seed')}"
    return f"{task.task.capitalize()} by {METRICS[task.metric].title}: {counts}"


def _show_data_sets(task: TaskReport) -> None:
    own = [method for method in (TABTHINK, WITH_LLM) if method in task.mean_scores]
    rivals = [method for method in task.ranking.average_ranks if method not in own]
    best = max if METRICS[task.metric].higher_is_better else min
    rows = []
    for name, scores in task.scores.items():
        rival = best(rivals, key=scores.__getitem__)
        hard = f"{task.hard_shares[name]:6.1%}"
        rows.append([name, hard, *(scores[method] for method in own), scores[rival], rival])
    out.print(table(["data set", "hard", *own, "best other", ""], rows))


def _show_ranks(task: TaskReport) -> None:
    ranks, p_values = task.ranking.average_ranks, task.ranking.p_values[TABTHINK]
    rows = [
        [
            plain(method, "bold" if kind_of(method) == "tabthink" else ""),
            f"{rank:5.2f}",
            task.mean_scores[method],
            p_values.get(method),
        ]
        for method, rank in ranks.items()
    ]
    say()
    out.print(table(["method", "average rank", _mean_title(task), "p against tabthink"], rows))
    alone, whole = (number(task.mean_scores[method]) for method in (STEP_ONE, TABTHINK))
    say(f"Step 1 alone has {alone}, and all four steps {whole}.")
    if len(task.scores) < (needed := fewest_data_sets(len(ranks))):
        say(f"Among so many methods, none can differ with under {needed} data sets.")
    if task.unranked:
        say(f"Not ranked, since some trials lack them: {', '.join(task.unranked)}.")


def _show_sweeps(task: TaskReport) -> None:
    headers = ["variant", _mean_title(task), "sets better", "worse", "hard"]
    rows: list[list[object]] = [
        [each.variant, each.mean_score, each.wins, each.losses, f"{each.hard_share:6.1%}"]
        for each in task.sweeps
    ]
    if WITH_LLM in task.mean_scores:
        headers += ["calls", "tokens", "cost"]
        for row, each in zip(rows, task.sweeps, strict=True):
            row += [each.calls, each.tokens, None if each.cost is None else dollars(each.cost)]
    say()
    out.print(table(headers, rows))


def _mean_title(task: TaskReport) -> str:
    metric = METRICS[task.metric]
    return f"mean {metric.title}" if metric.higher_is_better else f"{metric.title} (geometric mean)"

"""The terminal's account of a fit, of a prediction and of a run."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...graph.trace.reader import RunReader
from ...graph.trace.trace_types import RowTrace
from ...store.base.wording import counted
from ...store.runs.journal import Usage
from ...tools.metrics import METRICS
from ..formatting import class_line, number, percent
from ..row_explanations import trust
from .console import out, say, table
from .shipping import show_drift
from .trace import show_trace
from .usage import show_fallbacks, show_usage, usage_line

JsonReport = Mapping[str, Any]

_MOST_IMPORTANT = 10
_RARE = 0.25


def show_fit(report: JsonReport, *, columns: bool = True) -> None:
    classes = report["classes"]
    task = "regression"
    if classes:
        shown = ", ".join(classes[:10]) + (", …" if len(classes) > 10 else "")
        task = f"classification, {len(classes)} classes: {shown}"
    say(f"Fitted on {report['rows']:,} rows to predict {report['target']} ({task}).", style="bold")
    if record := report["positive_record"]:
        say(class_line(report["positive"], "the held-out rows", report["threshold"], **record))
        if record["share"] < _RARE and (record["recall"] or 0) < 0.5 and not report["threshold"]:
            command = f"tabthink evaluate {shlex.quote(report['model'])}"
            say(f"Most of them are missed. {command} suggests a threshold.", style="yellow")
    if columns:
        say()
        left_out = [(name, f"left out: {why}") for name, why in report["left_out"].items()]
        out.print(table(["column", "read as"], [*report["columns"].items(), *left_out]))
    if important := list(report["importance"].items())[:_MOST_IMPORTANT]:
        rows = [(name, f"{share:4.0%} " + "█" * round(share * 40)) for name, share in important]
        say()
        out.print(table(["column", "importance (share of the trees' SHAP contributions)"], rows))
    title = METRICS[report["metric"]].title_for(report["positive"])
    rows_of_models = [
        (m["name"], m["training_score"], m["validation_score"], m["weight"], _tenths(m["seconds"]))
        for m in report["models"]
    ]
    say()
    out.print(
        table(
            ["model", f"training {title}", f"validation {title}", "weight", "CPU seconds"],
            [
                ("constant", None, report["constant_score"], None, None),
                *rows_of_models,
                ("tabthink", None, report["validation_score"], None, None),
            ],
        )
    )
    if lean := report["lean"]:
        moved = f"a further {percent(lean['share'])} of the weight went to it"
        how = "it decides alone" if lean["share"] == 1 else moved
        say(f"The mixture validated worse than {lean['model']}, so {how}.")
    if monotone := report["monotone"]:
        subject = f"The probability of {report['positive']}" if classes else "The prediction"
        ways = ", and ".join(f"only goes {way} as {name} rises" for name, way in monotone.items())
        say(f"{subject} {ways}. So the pool is boosted trees alone, and no neighbour counts.")
    for name, cause in report["failures"].items():
        say(f"{name} was left out: {cause}", style="yellow")
    say()
    if report["quick"]:
        say(_quick_path(report["quick"], [model["name"] for model in report["models"]]))
    say(f"Saved the model in {report['model']}.")


def _quick_path(stage: JsonReport, names: list[str]) -> str:
    used = ", ".join(name for name, weight in zip(names, stage["weights"], strict=True) if weight)
    changes = [
        f"{METRICS[name].title} {100 * change:+z.2f} points"
        if METRICS[name].higher_is_better
        else f"{METRICS[name].title} {change:+z.1%}"
        for name, change in stage["changes"].items()
    ]
    if stage["flipped"] is not None:
        changes.append(f"{stage['flipped']:.1%} change class")
    return (
        f"With predict --quick, {used} would decide {percent(stage['share'])} of the rows, for an "
        f"estimated {percent(stage['work'])} of the work. On held-out rows: {', '.join(changes)}."
    )


def show_suspects(report: JsonReport) -> None:
    found = f"{report['suspects']:,} of {counted(report['judged'], 'training label')}"
    say(f"{found} look wrong. They are listed in {report['out']}.", style="bold")
    if first := report["most_doubtful"]:
        shown = [name for name in first[0] if name != "neighbors"]
        rows = ([*(row[name] for name in shown), len(row["neighbors"])] for row in first)
        out.print(table([*shown, "neighbours against"], rows))


def show_prediction(report: JsonReport) -> None:
    say(f"Wrote {counted(report['rows'], 'prediction')} to {report['out']}.", style="bold")
    if report["threshold"]:
        say(f"They use the threshold {report['threshold']}.")
    if report["audit"]:
        _show_first_audit(report["audit"])
    _show_deciders(report)
    show_drift(report["drift"])
    _suggest_trace(report)


def _show_first_audit(audit: JsonReport) -> None:
    if not audit["rows"]:
        return say("No training row is hard, so the LLM cannot be audited. Try --hard-share 0.1.")
    failed = sum(audit["fallbacks"].values())
    say(
        f"Audited on {counted(audit['rows'], 'hard training row')}, {audit['llm']} fixed "
        f"{audit['fixed']:,} and broke {audit['broken']:,}"
        + (f", and gave no answer for {failed:,}" if failed else "")
        + f". Its vote has the weight {audit['trust_weight']:.2g}."
    )
    say(f"The audit is in {audit['run']}. {usage_line(Usage(**audit['usage']))}", style="dim")


def show_run(run: RunReader) -> None:
    report = run.to_json()
    rows, expected = report["rows"], report["expected_rows"]
    size = counted(rows, "row") if rows == expected else f"{rows:,} of {expected:,} rows so far"
    say(f"{report['run']}: predictions of {report['target']}, {size}.", style="bold")
    _show_deciders(report)
    _show_outcome(report)
    say()
    out.print(
        table(
            [
                "model",
                f"validation {METRICS[report['metric']].title_for(report['positive'])}",
                "weight, step 1",
                "mean weight, step 3",
            ],
            [
                (m["name"], m["validation_score"], m["weight"], m["mean_weight"])
                for m in report["models"]
            ],
        )
    )
    say()
    strengths = {
        name: f"{report['strengths'][name]:g}" for name in ("discount", "sharpness", "blend")
    }
    say(
        "Fitted strengths (0 is off): outlier discount {discount}, competence sharpness "
        "{sharpness}, neighbours' share {blend}.".format(**strengths)
    )
    if report["strengths"]["correction"]:
        say("Step 4 also has a learned part, which the folds confirmed.")
    _suggest_trace(report)


def _show_outcome(report: JsonReport) -> None:
    classifying = METRICS[report["metric"]].task == "classification"
    if report["llm"]:
        overruled = counted(report["overruled"], "row")
        say(f"{trust(report['trust'], classifying)} It overruled {overruled}.")
    if report["threshold"]:
        say(f"The output uses the threshold {report['threshold']}.")
    if report["labelled"]:
        score = report["score"]
        said = f"Accuracy {percent(score, 1)}" if classifying else f"RMSE {number(score)}"
        rows = counted(report["labelled"], "labelled row")
        say(f"{said} on {rows}{', weighted' * report['weighted']}.")


def show_demo_data(report: JsonReport) -> None:
    say(f"In {report['folder']}: {', '.join(report['files'])}")


def show_demo(report: JsonReport) -> None:
    prediction = report["prediction"]
    show_fit(report["fit"], columns=False)
    say(f"Accuracy on {prediction['rows']} unseen rows: {report['test_accuracy']:.1%}.")
    _show_deciders(prediction)
    say()
    say("The test row on which the models are least sure:")
    show_trace(RowTrace.model_validate(report["trace"]))
    say()
    show_suspects(report["suspects"])
    model, test, run = (
        shlex.quote(str(path))
        for path in (report["fit"]["model"], Path(report["folder"], "test.csv"), prediction["run"])
    )
    say()
    say(
        f"A saved review of a made-up shop was replayed with no LLM: open {report['report']['out']}"
    )
    say()
    say("Try next:", style="bold")
    say(f"  tabthink view {run}")
    say(f"  tabthink trace {run} --sql 'from results where hard'")
    say(f"  tabthink evaluate {model} {test}")
    say(f"  tabthink audit {model} --llm gpt-4o-mini --dry-run")
    shop, review = (shlex.quote(str(Path(report["folder"], n))) for n in ("shop", "review.toml"))
    say(f"  tabthink report {shop} --questions {review} --today 2026-01-01 --out review.xlsx")
    say("  tabthink fit YOUR_FILE.csv --target YOUR_COLUMN --out model")


def _show_deciders(report: JsonReport) -> None:
    if report["rows"]:
        deciders = ", ".join(f"{name} {count:,}" for name, count in report["decided_by"].items())
        hard = report["hard"]
        gate = (
            "" if hard is None else f"Hard rows: {hard:,} ({percent(hard / report['rows'], 1)}). "
        )
        say(f"{gate}Decided by: {deciders}.")
    if report["usage"]:
        show_usage(Usage(**report["usage"]))
    show_fallbacks(report["fallbacks"])


def _suggest_trace(report: JsonReport) -> None:
    row = report["first_hard_row"] or 0
    say(f"See one row's steps: tabthink trace {shlex.quote(report['run'])} --row {row}")


def _tenths(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:11.1f}"

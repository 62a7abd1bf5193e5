"""The terminal's account of an export and of a server, and the checks that fail a pipeline."""

import sys
from collections.abc import Mapping
from typing import Any

from ...evaluation.leaderboard.leaderboard import Leaderboard
from ...store.base.wording import counted
from ...tools.drift import FEWEST_ROWS
from ...tools.metrics import METRICS
from ..formatting import number, percent, signed
from .console import print_json, say, show_error
from .exits import UNDER_STANDARD


def show_export(report: Mapping[str, Any]) -> None:
    say(f"Wrote {report['out']}, which holds no training row, id or label.", style="bold")
    mixture = (f"{name} {percent(weight)}" for name, weight in report["models"].items() if weight)
    say(f"It mixes {', '.join(mixture)}.")
    title, score = METRICS[report["metric"]].title_for(report["positive"]), "validation_score"
    if report["difference"] is not None and None not in report["difference_interval"]:
        changes = (report["difference"], *report["difference_interval"])
        change, low, high = (signed(value, report[score]) for value in changes)
        say(
            f"On {counted(report['held_out_rows'], 'held-out row')}, its {title} is "
            f"{number(report[score])}, and the full model's {number(report[f'full_{score}'])}: "
            f"a change of {change} (95% interval {low} to {high})."
        )
    for heading, lines in (("It leaves out:", "lacks"), ("It still holds:", "holds")):
        say()
        say(heading, style="bold")
        for line in report[lines]:
            say(f"  {line}")


def show_address(address: str, *, as_json: bool) -> None:
    if as_json:
        print_json({"url": address})
    else:
        say(f"Serving at {address}")
        say("POST /predict, GET /schema, GET /health. Ctrl-C stops it.", style="dim")
    sys.stdout.flush()


def show_drift(drift: Mapping[str, float]) -> None:
    if named := ", ".join(f"{name} ({index:.2f})" for name, index in drift.items()):
        say(f"Drifted from the training data (stability index): {named}.", style="yellow")


def drift_faults(drift: Mapping[str, float], rows: int) -> list[str]:
    if rows < FEWEST_ROWS:
        show_error(f"drift takes {FEWEST_ROWS} rows to judge, and there are {rows}.", "Not checked")
    return [f"{', '.join(drift)} drifted from the training data."] if drift else []


def comparison_faults(board: Leaderboard) -> list[str]:
    if board.worse is None:
        return [f"{board.title()} is undefined on these rows, so the models cannot be compared."]
    return [f"this model's {board.title()} is worse than that of {board.against}."] * board.worse


def exit_if_any(faults: list[str]) -> None:
    for fault in faults:
        show_error(fault, "Failed")
    if faults:
        sys.exit(UNDER_STANDARD)

"""Print the race's figures as Markdown, from whatever race.py and judge.py have finished.

python benchmarks/race/report.py DATA OUT
"""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

SYSTEMS = ["autogluon", "default", "fast", "best"]
UNRANKED = ["step_1_alone", "knora_u", "knora_e"]


def read(out: Path, file: str) -> pd.DataFrame:
    """A row for each (set, seed) that has the file; nested names are joined by dots."""
    paths = sorted(out.glob(f"*/{file}.json"))
    splits = [tuple(path.parent.name.rsplit("-", 1)) for path in paths]
    frame = pd.json_normalize([json.loads(path.read_text()) for path in paths])
    return frame.set_axis(pd.MultiIndex.from_tuples(splits, names=["set", "seed"]))


def by_set(values: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    return values.groupby("set").mean()


def geometric(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) + "\n"


def lead(scores: pd.DataFrame, regression: pd.Series, ours: str, theirs: str) -> list[str]:
    """The gain in mean accuracy and the change in RMSE (geometric mean), over the sets.

    Each has the standard error of its paired differences.
    """
    is_rmse = regression[scores.index]
    gains = 100 * (scores[ours] - scores[theirs])[~is_rmse]
    logs = np.log(scores[ours] / scores[theirs])[is_rmse]
    accuracy = gains.mean(), gains.sem(), " points"
    rmse = 100 * np.expm1(logs.mean()), 100 * logs.sem(), "%"
    return [
        "" if np.isnan(value) else f"{value:+.2f} ± {error:.2f}{unit}"
        for value, error, unit in (accuracy, rmse)
    ]


def shown(score: float, regression: bool) -> str:
    return f"{score:.5g}" if regression else f"{100 * score:.2f}"


def against_autogluon(raced: pd.DataFrame, regression: pd.Series) -> None:
    scores = by_set(raced.xs("score", axis=1, level=1))
    is_rmse = regression[scores.index]
    print(
        f"{len(raced)} splits of {len(scores)} sets "
        f"({(~is_rmse).sum()} classification, {is_rmse.sum()} regression).\n"
    )
    rows = []
    for system in SYSTEMS:
        own = raced[system]
        rows.append(
            [
                system,
                f"{100 * scores[system][~is_rmse].mean():.2f}%",
                *(
                    ["", ""]
                    if system == "autogluon"
                    else lead(scores, regression, system, "autogluon")
                ),
                f"{own.fit_cpu.sum():,.0f}",
                f"{own.fit_cpu.sum() / raced['autogluon'].fit_cpu.sum():.3f}",
                f"{geometric(own.predict_rows / own.predict_cpu):,.0f}",
            ]
        )
    header = ["Mean accuracy", "Accuracy vs AutoGluon", "RMSE vs AutoGluon", "Fit, CPU s"]
    print(table(["", *header, "Fit time ratio", "Rows predicted a CPU s"], rows))
    for system in SYSTEMS[1:]:
        gain = (scores[system] - scores.autogluon).round(12) * np.where(is_rmse, -1, 1)
        lost = ", ".join(scores.index[gain < 0]) or "none"
        print(
            f"- `{system}` wins on {(gain > 0).sum()} sets, ties on {(gain == 0).sum()} (median "
            f"accuracy gain {100 * gain[~is_rmse].median():+.2f} points), and loses on: {lost}."
        )
    print()


def each_set(raced: pd.DataFrame, judged: pd.DataFrame, paper: pd.DataFrame) -> None:
    means, hard = by_set(raced), by_set(judged.get("hard_share", pd.Series(index=judged.index)))
    rows = []
    for name, row in means.iterrows():
        is_rmse = paper.metric[name] == "rmse"
        rows.append(
            [
                name + (" (RMSE)" if is_rmse else ""),
                *(shown(row[system, "score"], is_rmse) for system in SYSTEMS),
                f"{paper.cot2[name]:.5g}",
                " / ".join(f"{row[system, 'fit_cpu']:.0f}" for system in SYSTEMS),
                f"{100 * hard[name]:.1f}" if name in hard else "",
                f"{paper.hard_percent[name]:.1f}",
            ]
        )
    header = ["Set", *SYSTEMS, "Paper (other splits)", "Fit, CPU s", "Hard rows, %", "Paper's, %"]
    print(table(header, rows))


def leaderboard(judged: pd.DataFrame, regression: pd.Series) -> None:
    scores = by_set(judged.filter(like="scores.").rename(columns=lambda c: c.partition(".")[2]))
    ranked = scores.drop(columns=UNRANKED, errors="ignore")
    losses = ranked.mul(np.where(regression[scores.index], 1, -1), axis=0).round(12)
    ranks = losses.rank(axis=1).mean().sort_values()
    rows = [
        [
            name,
            f"{ranks[name]:.2f}" if name in ranks else "",
            *(["", ""] if name == "tabthink" else lead(scores, regression, name, "tabthink")),
        ]
        for name in [*ranks.index, *(name for name in UNRANKED if name in scores)]
    ]
    print(f"`default` on its own leaderboard ({len(judged)} splits):\n")
    print(table(["Method", "Average rank", "Accuracy vs tabthink", "RMSE vs tabthink"], rows))
    used = [(judged[f"strengths.{name}"] > 0).sum() for name in ("discount", "sharpness", "blend")]
    gains = filter(None, lead(scores, regression, "tabthink", "step_1_alone"))
    print(
        f"Steps 2, 3 and 4 had a strength above zero in {used[0]}, {used[1]} and {used[2]} of "
        f"{len(judged)} fits. Against step 1 alone, accuracy and RMSE change by "
        f"{' and '.join(gains)}.\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    paper = pd.read_csv(arguments.data / "published.csv", index_col="dataset")
    regression = paper.metric == "rmse"
    columns = ["score", "fit_cpu", "predict_cpu", "predict_rows"]
    SYSTEMS[:] = [system for system in SYSTEMS if any(arguments.out.glob(f"*/{system}.json"))]
    results = {system: read(arguments.out, system).reindex(columns=columns) for system in SYSTEMS}
    raced = pd.concat(results, axis=1, join="inner")
    if raced.empty:
        parser.error(f"{arguments.out} holds no split that every system has finished")
    judged = read(arguments.out, "leaderboard")
    against_autogluon(raced, regression)
    each_set(raced, judged, paper)
    if len(judged):
        leaderboard(judged, regression)


if __name__ == "__main__":
    main()

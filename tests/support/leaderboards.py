"""Outcomes written by hand, and models whose pool is planted, for the leaderboard's tests."""

import numpy as np
import polars as pl

from tabthink.agents.reasoners.gate import Gate
from tabthink.agents.reasoners.statistical import Strengths
from tabthink.evaluation.leaderboard.outcomes import Outcomes
from tabthink.graph.fit.model import MemberCard, Summary
from tabthink.store.schema.target import Target


def summary(metric="accuracy", scores=(), *, classes=("no", "yes"), preset="fast", **strengths):
    """`scores` holds each model's training and validation score."""
    task = "regression" if metric in ("rmse", "mae") else "classification"
    members = [
        MemberCard(name=f"m{number}", training_score=training, validation_score=validation)
        for number, (training, validation) in enumerate(scores)
    ]
    return Summary(
        target=Target(name="y", task=task, classes=() if task == "regression" else classes),
        id_column=None,
        preset=preset,
        members=members,
        identity="",
        metric=metric,
        strengths=Strengths(**{"weights": [1.0] * len(members), **strengths}),
        gate=Gate(),
    )


def binary(chances):
    chances = np.asarray(chances, float)
    return np.stack([1 - chances, chances], axis=-1)


def outcomes(metric, y, *, hard=None, **methods):
    """Each method is the probabilities of `yes`, or for regression its values."""
    model = summary(metric)
    shaped = binary if model.width == 2 else lambda values: np.array(values, float)[:, None]
    hard = np.zeros(len(y), bool) if hard is None else np.array(hard, bool)
    return Outcomes(model, np.array(y), hard, {name: shaped(v) for name, v in methods.items()})


def write_bench_sets(folder, rows=120):
    """One data set for each task, in which `x` carries the signal."""
    folder.mkdir()
    random = np.random.default_rng(0)
    x, other, noise = random.normal(size=(3, rows)).round(3)
    kinds = np.where(x + 0.7 * noise > 0, "up", "down")
    pl.DataFrame({"target": kinds, "x": x, "other": other}).write_csv(folder / "kinds.csv")
    pl.DataFrame({"x": x, "other": other, "size": 3 * x + noise}).write_parquet(
        folder / "sizes.parquet"
    )
    return folder

"""A decided batch as one wide frame: the part that a run stores, and all that a trace needs."""

import json
from typing import Any

import numpy as np
import polars as pl

from ...agents.reasoners.gate import votes
from ...agents.reasoners.reasoner import STEPS, Track
from ...agents.reasoners.trust import weigh
from ...store.base.arrays import Floats
from .graph import Batch

DECIDERS = ("statistical", "vote", "llm", "fallback")


def record_batch(
    state: Batch, about: pl.DataFrame, vote_on_easy_rows: bool, trust: float | None = None
) -> pl.DataFrame:
    """`about` holds each row's `row`, `id` and `label`. See docs/reference/storage.md."""
    track, hard = state["statistical"], state["hard"]
    assert track.kept and track.selected and track.decision  # noqa: PT018
    cases, statistical = track.cases, track.decision.values
    decided = pick(statistical)
    deciders = np.zeros(len(cases), np.int8)
    if vote_on_easy_rows:
        decided[~hard] = majority_vote(cases.predictions[~hard])
        deciders[~hard] = DECIDERS.index("vote")
    answers = np.full(len(cases), np.nan)
    steps = causes = pl.repeat(None, len(cases), dtype=pl.String, eager=True)
    if "llm" in state:
        llm = state["llm"]
        assert llm.decision is not None
        failed = np.isnan(llm.decision.values).any(axis=1)
        answers[llm.rows[~failed]] = pick(llm.decision.values[~failed])
        deciders[llm.rows] = np.where(failed, DECIDERS.index("fallback"), DECIDERS.index("llm"))
        notes = [_llm_steps(llm, row) for row in range(len(llm.rows))]
        for row in np.flatnonzero(~failed) if trust is not None else ():
            notes[row]["predict"] |= {"vote": answers[llm.rows[row]], "weight": trust}
        steps = steps.clone().scatter(llm.rows, [json.dumps(row) for row in notes])
        causes = causes.clone().scatter(llm.rows, pl.Series(map(_cause, notes), dtype=pl.String))
    values = with_answers(with_decision(statistical, decided), answers, trust)
    return about.with_columns(
        hard=pl.Series(hard),
        decided_by=pl.Series(DECIDERS).gather(deciders),
        decided=pl.Series(pick(values)),
        values=pl.Series(values),
        statistical=pl.Series(statistical),
        pool=pl.Series(cases.predictions.reshape(len(cases), -1)),
        neighbors=pl.Series(cases.neighbors),
        distances=pl.Series(cases.distances),
        outliers=pl.Series(track.kept.flagged),
        neighbor_weights=pl.Series(track.kept.weights.astype(np.float32)),
        model_weights=pl.Series(track.selected.weights),
        local=pl.Series(track.decision.local),
        llm=steps,
        cause=causes,
    )


def pick(values: Floats) -> Floats:
    """[rows]: the most probable class, or the value."""
    return np.array(values.argmax(axis=1) if values.shape[1] > 1 else values[:, 0], np.float64)


def majority_vote(predictions: Floats) -> Floats:
    """The majority, with ties to the higher mean probability; for regression, the mean."""
    mean = predictions.mean(axis=1)
    if predictions.shape[2] == 1:
        return pick(mean)
    return pick(votes(predictions) + mean / (2 * predictions.shape[1]))


def with_decision(statistical: Floats, decided: Floats) -> Floats:
    """Swap the decided class's probability with the top one, so that it is the most probable."""
    if statistical.shape[1] == 1:
        return decided[:, None]
    values, top, chosen = statistical.copy(), statistical.argmax(axis=1), decided.astype(np.intp)
    rows = np.flatnonzero(top != chosen)
    values[rows, top[rows]] = statistical[rows, chosen[rows]]
    # One step up, or an exact tie would still go to the earlier class.
    values[rows, chosen[rows]] = np.nextafter(statistical[rows, top[rows]], np.inf)
    return values


def with_answers(values: Floats, answers: Floats, trust: float | None) -> Floats:
    """The results after an LLM's [rows] answers, NaN for none: taken as given, or weighed."""
    rows, values = np.flatnonzero(~np.isnan(answers)), values.copy()
    if trust is None:
        values[rows] = with_decision(values[rows], answers[rows])
    else:
        values[rows] = weigh(values[rows], answers[rows], trust)
    return values


def _llm_steps(track: Track, row: int) -> dict[str, dict[str, Any]]:
    """For each step that the LLM was asked: its call, reason and cause, and what it kept."""
    steps: dict[str, dict[str, Any]] = {}
    outcomes = (track.trusted, track.kept, track.selected, track.decision)
    for name, outcome in zip(STEPS, outcomes, strict=True):
        if outcome is None or outcome.notes is None or (note := outcome.notes[row]) is None:
            continue
        steps[name] = {"call": note.call, "reason": note.reason, "cause": note.cause}
        if hasattr(outcome, "weights") and note.cause is None:
            steps[name]["kept"] = np.flatnonzero(outcome.weights[row]).tolist()
    return steps


def _cause(steps: dict[str, dict[str, Any]]) -> str | None:
    return next((step["cause"] for step in steps.values() if step["cause"]), None)

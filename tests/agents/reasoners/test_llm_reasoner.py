from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from support.llm_reasoning import follow_model, step_of
from support.llm_server import LLMServer, in_turn, overflow
from tabthink.agents.llm.client import Client
from tabthink.agents.reasoners.briefing import brief
from tabthink.agents.reasoners.gate import Gate
from tabthink.agents.reasoners.llm_reasoner import LLMReasoner
from tabthink.agents.reasoners.reasoner import Cases
from tabthink.agents.reasoners.replies import CLOSING
from tabthink.agents.reasoners.statistical import StatisticalReasoner, Strengths
from tabthink.graph.predict.graph import Context, decide_batch
from tabthink.store.base.errors import InputError
from tabthink.store.runs.journal import Journal
from tabthink.tools.evidence import Evidence, evidence_columns
from tabthink.tools.metrics import METRICS

LABELS = np.array([0, 1, 1, 0])
ON_TRAINING = np.array([[0, 0, 1], [0, 0, 1], [1, 0, 1], [0, 1, 1]])
ON_TARGETS = np.array([[0, 1, 1], [1, 0, 0]])
NEIGHBORS = np.array([[0, 1, 2], [3, 2, -1]])
CHOICES = {
    "filter_models": {"reason": "C overfits.", "models": ["A", "B"]},
    "detect_outliers": {"reason": "Both miss it.", "outliers": [2]},
    "select_models": {"reason": "Never wrong.", "models": ["A"]},
    "predict": {"reason": "Follow A.", "prediction": 0},
}


def as_predictions(values, regression):
    return values[:, :, None] * 10.0 if regression else np.eye(2)[values]


async def decide(server, mode="steps", regression=False, advance=lambda rows: None):
    """Two hard rows, three models and four training rows. For regression, classes are 0 and 10."""
    y = LABELS * 10.0 if regression else LABELS
    columns = evidence_columns(y, as_predictions(ON_TRAINING, regression))
    training = pl.DataFrame({"position": range(4), **columns})
    scores = {"training_score": [0.9, np.nan, 1.0], "validation_score": [0.85, 0.8, 0.5]}
    models = pl.DataFrame({"number": range(3), "model": list("xyz"), **scores})
    briefing = brief("ABC", METRICS["rmse" if regression else "accuracy"], y, 2, 1.0)
    briefing = replace(briefing, floor=0.0 if regression else None)

    async def gather():
        return Cases(as_predictions(ON_TARGETS, regression), NEIGHBORS, np.ones((2, 3)))

    async with Client(server.llm(concurrency=1), Journal("run")) as client:
        llm = LLMReasoner(lambda asked: client.ask(asked.request), briefing, mode, advance)
        statistical = StatisticalReasoner(Strengths(weights=[1 / 3] * 3))
        evidence = Evidence(training, models)
        context = Context(evidence, Gate(spreads=[0] * 101), 0.75, statistical, llm)
        return (await decide_batch(gather, context))["llm"]


def prompts_of(server, step):
    return [asked.prompt for asked in server.requests if step_of(asked.prompt) == step]


def choosing(**changes):
    return lambda asked: (CHOICES | changes)[asked.step]


async def test_an_answer_below_the_floor_is_raised_to_it():
    with LLMServer(choosing(predict={"reason": "It falls.", "prediction": -2})) as server:
        track = await decide(server, regression=True)
    assert track.decision.values.tolist() == [[0], [0]]


async def test_what_a_step_chose_limits_the_next_steps_evidence():
    with LLMServer(choosing()) as server:
        track = await decide(server)
    (scores,) = prompts_of(server, "filter_models")
    assert "A|.900|.850\nB|?|.800\nC|1.000|.500" in scores
    table = "neighbor|label|A|B|wrong\n1|0|0|0|0\n2|1|0|0|2\n3|1|1|0|1\n"
    assert table in prompts_of(server, "detect_outliers")[0]
    table = "neighbor|label|A|B|C\n1|0|0|0|1\n3|1|1|0|1\nwrong||0|1|1\n"
    assert table in prompts_of(server, "select_models")[0]
    last = prompts_of(server, "predict")[0]
    assert "nearest first: 0, 1\n" in last
    assert "near it: A=0\n" in last
    assert "overall: A=0, B=1\n" in last
    assert len(server.requests) == 1 + 2 * 3
    assert {asked.body["temperature"] for asked in server.requests} == {0.2}
    assert track.decision.values.tolist() == [[1, 0], [1, 0]]
    assert track.kept.weights.tolist() == [[1, 0, 1], [1, 0, 0]]
    assert [note.reason for note in track.kept.notes] == ["Both miss it."] * 2


@pytest.mark.parametrize("mode", ["steps", "single", "plain"])
@pytest.mark.parametrize(("regression", "values"), [(False, [[0, 1], [1, 0]]), (True, [[10], [0]])])
async def test_every_mode_decides_both_tasks(mode, regression, values):
    done = []
    with LLMServer(follow_model(2)) as server:
        track = await decide(server, mode, regression, done.append)
    assert track.decision.values.tolist() == values
    assert [note.reason for note in track.decision.notes] == ["One model leads."] * 2
    assert len(server.requests) == (7 if mode == "steps" else 2)
    assert ("four steps" in server.requests[-1].prompt) == (mode == "single")
    assert sum(done) == pytest.approx(2)


async def test_a_row_whose_step_fails_is_not_asked_about_again():
    # Only the first row has a third neighbour.
    with LLMServer(choosing(detect_outliers={"outliers": [3]})) as server:
        track = await decide(server)
    assert [note.cause for note in track.kept.notes] == [None, "invalid"]
    assert np.isnan(track.decision.values).any(axis=1).tolist() == [False, True]
    assert len(prompts_of(server, "select_models")) == len(prompts_of(server, "predict")) == 1


async def test_when_step_1_fails_no_row_is_paid_for():
    with LLMServer(choosing(filter_models={"models": ["Z"]})) as server:
        track = await decide(server)
    assert np.isnan(track.decision.values).all()
    assert {asked.step for asked in server.requests} == {"filter_models"}


async def test_with_every_neighbor_an_outlier_the_trusted_models_stand():
    with LLMServer(choosing(detect_outliers={"outliers": [1, 2]})) as server:
        track = await decide(server)
    assert track.selected.weights.tolist() == [[1, 0, 0], [1, 1, 0]]
    assert track.selected.notes[1] is None
    assert "nearest first: none" in prompts_of(server, "predict")[1]


@pytest.mark.parametrize(("value", "valid"), [(-10, True), (20, True), (20.1, False)])
async def test_a_value_may_pass_the_evidence_by_its_width(value, valid):
    with LLMServer(in_turn(f"<think>Hm.</think>{CLOSING} {value}")) as server:
        track = await decide(server, "plain", regression=True)
    # No training label is below zero, so a valid answer that is gets raised to it.
    assert (track.decision.values == max(value, 0)).all() == valid


async def test_prompts_that_never_fit_stop_the_run():
    with LLMServer(in_turn(overflow())) as server, pytest.raises(InputError, match="do not fit"):
        await decide(server, "single")

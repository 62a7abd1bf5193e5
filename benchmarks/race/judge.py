"""Score the race's saved `default` models on their own leaderboard, and beside DESlib's KNORA.

    python benchmarks/race/judge.py OUT --deslib PYTHON

PYTHON is the interpreter of an environment with deslib and scikit-learn<1.6. No model is refitted.
"""

import argparse
import asyncio
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tabthink.evaluation.leaderboard.evaluating import Evaluation, find_outcomes
from tabthink.evaluation.leaderboard.outcomes import Outcomes
from tabthink.graph.fit.model import FittedModel, load_model
from tabthink.graph.predict.job import JobSettings
from tabthink.store.base.arrays import Features
from tabthink.store.schema.schema import Anomalies, encode
from tabthink.store.tables.source import open_table
from tabthink.tools.metrics import METRICS
from tabthink.tools.pool.inputs import Inputs


def judge(folder: Path, deslib: Path) -> dict:
    model = load_model(folder / "default")
    finding = find_outcomes(model, Evaluation(folder / "test.csv"), JobSettings(), lambda _: None)
    card, outcomes = model.card, asyncio.run(finding)[0]
    metric = METRICS[card.metric]
    scores = {name: metric.score(outcomes.y, each) for name, each in outcomes.predictions.items()}
    if card.target.task == "classification":
        scores |= knora(model, folder / "test.csv", outcomes, deslib)
    return {
        "scores": scores,
        "hard_share": float(outcomes.hard.mean()),
        "strengths": card.strengths.model_dump(),
        "seconds": {member.name: member.seconds for member in card.members},
    }


def knora(model: FittedModel, test: Path, outcomes: Outcomes, deslib: Path) -> dict[str, float]:
    """KNORA chooses among the same models, by their out-of-fold record on the training rows."""
    training = model.training
    new = encode(open_table(test).read(), model.card.features, Anomalies())
    inputs = Inputs(Features.concat([training.features, new]), model.pool.preparation)
    predicted = np.stack([outcomes.predictions[name] for name in model.card.names], axis=1)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "pool.npz")
        np.savez(
            file,
            rows=np.hstack([inputs.clipped, inputs.flags]),
            y=np.concatenate([training.y, outcomes.y]),
            pool=np.concatenate([training.held_out, predicted]),
            known=len(training.y),
        )
        command = [deslib, Path(__file__).with_name("knora_worker.py"), file]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--deslib", type=Path, required=True, metavar="PYTHON")
    arguments = parser.parse_args()
    for raced in sorted(arguments.out.glob("*/default.json")):
        result = raced.with_name("leaderboard.json")
        if not result.exists():
            result.write_text(json.dumps(judge(raced.parent, arguments.deslib)))
            print(raced.parent.name, flush=True)


if __name__ == "__main__":
    main()

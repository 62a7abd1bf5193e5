"""Another fitted model's predictions for the same rows, to compare the two pair by pair."""

from dataclasses import replace

import numpy as np

from ...graph.fit.model import Card
from ...graph.predict.batches import BatchReader
from ...graph.predict.job import JobSettings, run_job
from ...store.base.arrays import Floats
from ...store.base.errors import InputError
from ...store.base.events import Listener
from ...store.base.wording import listed, quoted


def check_comparable(own: Card, other: Card, name: str) -> None:
    ours, theirs = own.target, other.target
    if theirs.task != ours.task:
        raise InputError(f"{name} is a model for {theirs.task}, and this one is for {ours.task}.")
    try:
        same = sorted(map(theirs.index, ours.classes)) == list(range(len(theirs.classes)))
    except InputError:
        same = False
    if not same:
        classes = listed(map(quoted, theirs.classes), len(theirs.classes))
        raise InputError(f"{name} has other classes than this model: {classes}.")


async def predict_with_other(
    own: Card, reader: BatchReader, job: JobSettings, listener: Listener
) -> Floats:
    """What the reader's model predicts with no LLM, with the classes in the order of `own`."""
    parts: list[Floats] = []
    job = replace(job, llm=None, run=None, keep_run=False)
    await run_job(
        reader, job, lambda _, record: parts.append(record["values"].to_numpy()), listener
    )
    order = list(map(reader.model.card.target.index, own.target.classes)) or [0]
    return np.concatenate(parts)[:, order]

"""The LLM reasoner: the four steps as calls, for the hard rows of a batch."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from ...store.base.arrays import Bools
from ...store.base.errors import InputError
from ...store.base.wording import option_name
from ...tools.evidence import NeighborEvidence
from ..llm.prompt import Prompt, Reply
from . import prompts
from .briefing import Briefing
from .prompts import RowEvidence
from .reasoner import Choice, Decision, StepNote, Track
from .replies import Picked, Predicted

T = TypeVar("T", Picked, Predicted)


@dataclass(frozen=True)
class StepPrompt(Generic[T]):
    request: Prompt[T]
    assumed: T
    """What a dry run takes for the reply: the one that makes the later prompts longest."""
    after: str = ""
    """The key of the row's previous call."""


Ask = Callable[[StepPrompt[Any]], Awaitable[Reply[Any]]]


@dataclass(frozen=True)
class LLMReasoner:
    """In `single` and `plain`, steps 1 to 3 keep everything, and step 4 makes the one call.

    A row whose call fails is not asked about again, and its decision is NaN.
    """

    ask: Ask
    briefing: Briefing
    mode: str
    advance: Callable[[float], None] = lambda rows: None
    """Told of the work done, in rows: each of a row's three calls is a third."""

    async def filter_models(self, track: Track) -> Choice:
        assert track.scores is not None
        weights = np.ones(track.cases.predictions.shape[:2])
        if self.mode != "steps":
            return Choice(weights)
        # The request is the same for every batch, so the client buys it once.
        request = prompts.filter_models(self.briefing, track.scores)
        reply = await self.ask(StepPrompt(request, self._every_model()))
        _check_fits([reply])
        if reply.value is not None:
            weights *= _mask(reply.value, len(self.briefing.models))
        return Choice(weights, notes=[_note(reply)] * len(weights))

    async def detect_outliers(self, track: Track, evidence: NeighborEvidence) -> Choice:
        present = ~np.isnan(evidence.labels)
        flagged = np.zeros_like(present)
        if self.mode != "steps":
            return Choice(present.astype(float), flagged)

        def question(row: int, seen: RowEvidence) -> StepPrompt[Picked] | None:
            if not seen.neighbors:
                return None
            return StepPrompt(prompts.detect_outliers(self.briefing, seen), Picked(()))

        answers, notes = await self._ask_rows(track, evidence, question)
        for row, picked in answers.items():
            flagged[row] = _mask(picked, present.shape[1])
        return Choice((present & ~flagged).astype(float), flagged, notes)

    async def select_models(self, track: Track, evidence: NeighborEvidence) -> Choice:
        assert track.trusted is not None
        # Without a neighbour there is nothing to choose by, and the trusted models stand.
        weights = track.trusted.weights.copy()
        if self.mode != "steps":
            return Choice(weights)

        def question(row: int, seen: RowEvidence) -> StepPrompt[Picked] | None:
            if not seen.neighbors:
                return None
            return StepPrompt(prompts.select_models(self.briefing, seen), self._every_model())

        answers, notes = await self._ask_rows(track, evidence, question)
        for row, picked in answers.items():
            weights[row] = _mask(picked, weights.shape[1])
        return Choice(weights, notes=notes)

    async def predict(self, track: Track, evidence: NeighborEvidence) -> Decision:
        def question(row: int, seen: RowEvidence) -> StepPrompt[Predicted]:
            assert track.scores and track.trusted and track.selected  # noqa: PT018
            if self.mode == "steps":
                trusted = np.flatnonzero(track.trusted.weights[row]).tolist()
                selected = np.flatnonzero(track.selected.weights[row]).tolist()
                request = prompts.predict(self.briefing, seen, trusted, selected)
            else:
                with_steps = self.mode == "single"
                request = prompts.all_at_once(self.briefing, track.scores, seen, with_steps)
            before = _note_of(track.selected, row)
            return StepPrompt(request, Predicted(seen.target[0]), before.call if before else "")

        answers, notes = await self._ask_rows(track, evidence, question)
        width = track.cases.predictions.shape[2]
        values = np.full((len(track.cases), width), np.nan)
        for row, predicted in answers.items():
            values[row] = np.arange(width) == predicted.value if width > 1 else predicted.value
        floor = self.briefing.floor
        return Decision(values if floor is None else values.clip(floor), notes=notes)

    async def _ask_rows(
        self,
        track: Track,
        evidence: NeighborEvidence,
        question: Callable[[int, RowEvidence], StepPrompt[T] | None],
    ) -> tuple[Mapping[int, T], list[StepNote | None]]:
        """The valid answers by row, and a note for every row that was asked about."""
        cases, pool = track.cases, track.cases.predictions
        targets = pool.argmax(axis=2).astype(float) if pool.shape[2] > 1 else pool[:, :, 0]

        async def settle(row: int) -> Reply[T] | None:
            seen = RowEvidence(
                evidence.labels[row], evidence.predicted[row], targets[row], cases.neighbors[row]
            )
            if cases.cells is not None and cases.statistical is not None:
                seen = replace(seen, cells=cases.cells.row(row), statistical=cases.statistical[row])
            asked = None if _has_failed(track, row) else question(row, seen)
            reply = await self.ask(asked) if asked else None
            self.advance(1 / 3 if self.mode == "steps" else 1)
            return reply

        replies = await asyncio.gather(*map(settle, range(len(pool))))
        _check_fits([reply for reply in replies if reply])
        answers = {row: r.value for row, r in enumerate(replies) if r and r.value is not None}
        return answers, [_note(reply) if reply else None for reply in replies]

    def _every_model(self) -> Picked:
        return Picked(tuple(range(len(self.briefing.models))))


def _mask(picked: Picked, size: int) -> Bools:
    mask = np.zeros(size, bool)
    mask[list(picked.positions)] = True
    return mask


def _note(reply: Reply[Any]) -> StepNote:
    return StepNote(reply.key, reply.value.reason if reply.value else reply.detail, reply.cause)


def _note_of(choice: Choice | None, row: int) -> StepNote | None:
    return choice.notes[row] if choice and choice.notes else None


def _has_failed(track: Track, row: int) -> bool:
    notes = (_note_of(choice, row) for choice in (track.trusted, track.kept, track.selected))
    return any(note and note.cause for note in notes)


def _check_fits(replies: list[Reply[Any]]) -> None:
    if replies and all(reply.cause == "context_overflow" for reply in replies):
        raise InputError(
            f"The prompts do not fit the LLM's context ({replies[0].detail}). Give the server a "
            f"longer context, or fit with a lower {option_name('neighbors')}."
        )

"""Choosing the texts that the LLM judges, until a local model is shown to do for the rest.

    learner = Learner(features, rows, labels, level=0.9, yes_or_no=True)
    for texts in learner.requests():
        learner.labels[texts] = judge(texts)

A check fixes the model, shuffles the open rows, and looks at up to three ever longer heads of
them, whose lengths are settled beforehand. Each look has its own share of the risk, so all the
bounds that are ever worked out hold together. When to check, and when to give one up, are
matters of cost alone.
"""

from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field
from math import ceil, expm1, inf, log
from typing import Literal

import numpy as np

from ...store.base.arrays import Bools, Ints
from ...store.text.learning import Measure, Round
from .bounds import LOOKS, most, risk_of_a_look
from .local_model import Guesses, TextFeatures, guess

OPEN = -1
_FIRST_TEXTS, _FEWEST_IN_A_ROUND, _GROWTH = 100, 40, 0.2
_MOST_TAUGHT, _CORRECTION_WEIGHT, _SEARCHED = 50_000, 5.0, 50
# The first look is a little short of what should pass, and each further one is longer.
_FIRST_LOOK, _LONGER_LOOK, _SPARE = 0.9, 1.4, 1.5
_LUCK, _ERRORS_A_DOUBT = 0.6, 1.1
# A missed row hides among many, so it gets most of the risk. The predicted yeses are few, so they
# are drawn more densely, until they make up this much of a sample.
_RISK_FOR_MISSES, _YESES_IN_A_SAMPLE, _DENSEST = 0.9, 0.15, 4


@dataclass
class Learner:
    features: TextFeatures
    rows: Ints
    """The text of each row to be filled. Any other text is there only to teach."""
    labels: Ints
    """The LLM's for each text, or OPEN. For a yes or no, 1 is yes."""
    level: float
    yes_or_no: bool
    seed: int = 0
    corrections: Mapping[int, int] = field(default_factory=dict)
    """The user's labels, by text."""
    checks: int = 0
    """How many there have been, on earlier rows too."""

    def __post_init__(self) -> None:
        self.rounds: list[Round] = []
        self.checked: Ints = np.zeros(0, np.int64)
        self.drawn: Ints = np.zeros(0, np.int64)
        """Of the check that passed: the rows that it settled, and those of them that it drew."""
        self.guesses = Guesses(np.zeros_like(self.labels), np.zeros(len(self.labels)))
        self._last_round = 0, 0.0
        """Of the least sure texts: how many the model had wrong, and its doubts about them."""
        self._copies = np.bincount(self.rows, minlength=len(self.labels))
        self._random = np.random.default_rng([self.seed, self.checks, self._judged()])

    def requests(self) -> Iterator[Ints]:
        """Texts, whose `labels` the caller sets before it asks for more."""
        if (lacking := _FIRST_TEXTS - self._judged()) > 0 and len(texts := self._open()):
            yield (texts := self._random.permutation(texts)[:lacking])
            self.rounds.append(Round(kind="random", texts=len(texts)))
        # A model that has passed on earlier rows is checked at once.
        errors = 0.0 if self.checks else inf
        while len(self._open()):
            self._fit()
            # A check is due once it would cost no more than the learning has.
            if self._judged() < self._check_size(errors):
                errors = yield from self._teach()
            elif (yield from self._check(errors)):
                return
            else:
                errors = inf

    def _open(self) -> Ints:
        return np.flatnonzero((self.labels == OPEN) & (self._copies > 0))

    def _judged(self) -> int:
        return int(np.sum(self.labels != OPEN))

    def _fit(self) -> None:
        labels, weights = self.labels.copy(), np.ones(len(self.labels))
        corrected = list(self.corrections)
        labels[corrected], weights[corrected] = [*self.corrections.values()], _CORRECTION_WEIGHT
        texts = np.flatnonzero(labels != OPEN)
        if len(texts) > _MOST_TAUGHT:
            texts = np.union1d(self._random.choice(texts, _MOST_TAUGHT, False), corrected)
        texts = texts.astype(np.int64)
        self.guesses = guess(self.features, texts, labels[texts], weights[texts])

    def _round(self, kind: Literal["least_sure", "check", "rest"], texts: Ints) -> Iterator[Ints]:
        yield texts
        differed = int(np.sum(self.labels[texts] != self.guesses.labels[texts]))
        self.rounds.append(Round(kind=kind, texts=len(texts), differed=differed))

    def _teach(self) -> Generator[Ints, None, float]:
        """Send the least sure texts. Returns about how many wrong rows that leaves."""
        texts = self._random.permutation(self._open())
        doubts, copies = (1 - self.guesses.chances[texts]) ** 2 + 1e-12, self._copies[texts]
        order = np.argsort(-doubts * copies, kind="stable")
        size = max(_FEWEST_IN_A_ROUND, int(_GROWTH * self._judged()))
        # Or the near-copies of a few doubtful texts would fill the round.
        head = order[: _SEARCHED * size]
        head[:] = head[np.argsort(~self.features.without_copies(texts[head]), kind="stable")]
        sent, left = np.split(order, [size])
        yield from self._round("least_sure", texts[sent])
        # By two rounds, since one lucky round would bring on a check that must fail.
        this = self.rounds[-1].differed or 0, doubts[sent].sum()
        (wrong, doubted), self._last_round = np.add(this, self._last_round), this
        return float(_ERRORS_A_DOUBT * (1 + wrong) / doubted * doubts[left] @ copies[left])

    def _column(self) -> Ints:
        """Each row's label, if the model were to fill the open ones."""
        return np.where(self.labels == OPEN, self.guesses.labels, self.labels)[self.rows]

    def _check_size(self, errors: float) -> float:
        """About how many rows show the level, if so many of the open ones are wrong."""
        counted = np.sum(self._column() == 1) if self.yes_or_no else len(self.rows)
        if (allowed := (1 - self.level) * counted) <= errors:
            return inf
        surprise = -log(risk_of_a_look(self.checks + 1))
        share = surprise / allowed * max(_SPARE, 1 / (1 - errors / allowed) ** 2)
        return float(self._copies[self._open()].sum() * -expm1(-share))

    def _check(self, errors: float) -> Generator[Ints, None, bool]:
        first = _FIRST_LOOK * self._check_size(errors)
        self.checks += 1
        risk = risk_of_a_look(self.checks)
        order = self._shuffled(np.flatnonzero(self.labels[self.rows] == OPEN))
        texts = self.rows[order]
        sizes = [min(ceil(first * _LONGER_LOOK**look), len(order)) for look in range(LOOKS)]
        for size in sizes:
            drawn = texts[:size]
            yield from self._round("check", np.unique(drawn[self.labels[drawn] == OPEN]))
            look = self.rounds[-1]
            if not len(self._open()):
                look.kind = "rest"
                break
            look.check, look.risk, look.bounds = self.checks, risk, self._bounds(texts, size, risk)
            if min(look.bounds.values()) >= self.level:
                look.passed, self.drawn = True, order[:size]
                self.checked = order[self.labels[texts] != OPEN]
                return True
            hoped = self._bounds(texts, size, risk, sizes[-1] / size, _LUCK)
            if min(hoped.values()) < self.level:
                break
        return False

    def _shuffled(self, rows: Ints) -> Ints:
        """Any head is a random sample of the predicted yeses, and one of the other rows."""
        is_yes = (self.guesses.labels[self.rows[rows]] == 1) & self.yes_or_no
        density = np.clip(_YESES_IN_A_SAMPLE * len(rows) / max(is_yes.sum(), 1), 1, _DENSEST)
        return rows[np.argsort(self._random.random(len(rows)) / np.where(is_yes, density, 1))]

    def _bounds(
        self, texts: Ints, size: int, risk: float, times: float = 1, luck: float = 1
    ) -> dict[Measure, float]:
        """Of the column as it stands, once the first `size` of the rows `texts` are judged.

        With `times`, what a sample that is so much larger may give.
        """
        said, is_open = self.guesses.labels[texts], self.labels[texts] == OPEN
        is_wrong = ~is_open & (said != self.labels[texts])

        def still_wrong(among: Bools, risk: float) -> int:
            rows, mended = int(among.sum()), int(np.sum(is_wrong & among) * times * luck)
            drawn = min(int(among[:size].sum() * times), rows)
            found = min(int((is_wrong & among)[:size].sum() * times * luck), drawn)
            at_most = most(found, drawn, rows, risk) - mended
            return max(0, min(at_most, int(np.sum(is_open & among))))

        if not self.yes_or_no:
            return {"agreement": 1 - still_wrong(np.ones_like(is_open), risk) / len(self.rows)}
        yeses = int(np.sum(self._column() == 1))
        right = yeses - still_wrong(said == 1, (1 - _RISK_FOR_MISSES) * risk)
        missed = still_wrong(said != 1, _RISK_FOR_MISSES * risk)
        return {"precision": right / max(yeses, 1), "recall": right / max(right + missed, 1)}

"""The pace and the early stopping that the three boosting libraries share."""

import math
from dataclasses import dataclass
from typing import Any

from ..model import Fold, Params

SMALL_TABLE = 10_000
FASTEST_RATE = 0.3


def pace(fold: Fold, params: Params) -> tuple[float, int, int, dict[str, Any]]:
    """The learning rate, most rounds and patience, then the parameters that are the library's.

    A large table needs less shrinkage, and would not converge in the same rounds without it.
    """
    rest = dict(params)
    rate = rest.pop("learning_rate")
    faster = rate * max(1.0, len(fold.y) / SMALL_TABLE) ** 0.4
    return (
        min(faster, max(rate, FASTEST_RATE)),
        round(rest.pop("rounds")),
        rest.pop("patience"),
        rest,
    )


@dataclass
class Stopper:
    """Ends training when the validation loss has stopped falling, or time is up."""

    fold: Fold
    patience: int
    rounds: int = 0
    best_rounds: int = 1
    best_loss: float = math.inf

    def stops_after(self, loss: float) -> bool:
        self.rounds += 1
        self.fold.curve.append(loss)
        # Without a least gain, a separable table trains to the last round for nothing.
        if loss + 1e-4 * abs(loss) + 1e-6 < self.best_loss:
            self.best_loss, self.best_rounds = loss, self.rounds
        return self.rounds - self.best_rounds >= self.patience or self.fold.overdue

"""ModernNCA's vote in one compiled pass: each kept row counts by e to the minus its distance."""

import numpy as np

from ....store.base.arrays import Floats
from ....store.base.compiling import compiled_loosely

_f = np.float32


@compiled_loosely
def soft_vote(squares: Floats, labels: Floats, votes: Floats) -> None:
    """Fill `votes` [queries, outputs] from `labels` [outputs, kept rows].

    `squares` [queries, kept rows] holds the squared distances, and is overwritten.
    """
    for query in range(len(squares)):
        row = squares[query]
        # Positive floats are ordered as their bits are, and integers compare many at a time.
        bits, lowest = row.view(np.int32), np.int32(0x7FFFFFFF)
        for i in range(len(bits)):
            lowest = min(lowest, np.int32(bits[i] & np.int32(0x7FFFFFFF)))
        nearest, total = np.sqrt(np.int32(lowest).view(np.float32)), _f(0)
        for i in range(len(row)):
            # e^x as a short series for x / 32, squared five times. Below e^-32 nothing counts.
            x = (nearest - np.sqrt(abs(row[i]))) * _f(1 / 32)
            x = x if x > _f(-1) else _f(-1)
            weight = _f(1 / 6) + x * (_f(1 / 24) + x * (_f(1 / 120) + x * _f(1 / 720)))
            weight = _f(1) + x * (_f(1) + x * (_f(1 / 2) + x * weight))
            for _ in range(5):
                weight *= weight
            row[i] = weight
            total += weight
        for output in range(len(labels)):
            vote, column = _f(0), labels[output]
            for i in range(len(row)):
                vote += row[i] * column[i]
            votes[query, output] = vote / total

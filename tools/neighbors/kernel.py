"""The compiled loops of the neighbour search.

Training rows lie in blocks, column by column, so that one instruction compares a query with many
rows, and a block stays in the cache while a chunk of queries passes over it. Each distance is
summed in column order, whatever the batch, so equal rows get equal distances.
"""

import numpy as np

from ...store.base.arrays import Floats, Ints
from ...store.base.compiling import compiled, inlined

BLOCK = 256
UNROLL = 5
MANHATTAN, EUCLIDEAN, COSINE, MANHATTAN_IN_ORDER = range(4)
# Multiplied by a 1 in the nth byte, it has n in its top byte.
_BYTE_NUMBERS = np.uint64(0x0001020304050607)


@inlined
def _add_numbers(sums: Floats, block: Floats, query: Floats, metric: int) -> None:
    # Several columns in one pass spare loads and stores of the sums, which bound the speed.
    for j in range(0, len(query), UNROLL):
        q0, q1, q2, q3, q4 = query[j], query[j + 1], query[j + 2], query[j + 3], query[j + 4]
        c0, c1, c2, c3, c4 = block[j], block[j + 1], block[j + 2], block[j + 3], block[j + 4]
        if metric == COSINE:
            for i in range(BLOCK):
                a, b, c, d, e = c0[i] * q0, c1[i] * q1, c2[i] * q2, c3[i] * q3, c4[i] * q4
                sums[i] -= np.float32(2) * ((a + b) + (c + d) + e)
        elif metric == EUCLIDEAN:
            for i in range(BLOCK):
                a, b, c, d, e = c0[i] - q0, c1[i] - q1, c2[i] - q2, c3[i] - q3, c4[i] - q4
                sums[i] += (a * a + b * b) + (c * c + d * d) + e * e
        elif metric == MANHATTAN_IN_ORDER:  # Rounding breaks ties, and stored KNNs round so.
            for i in range(BLOCK):
                a, b, c, d, e = c0[i] - q0, c1[i] - q1, c2[i] - q2, c3[i] - q3, c4[i] - q4
                sums[i] = sums[i] + abs(a) + abs(b) + abs(c) + abs(d) + abs(e)
        else:
            for i in range(BLOCK):
                a, b, c, d, e = c0[i] - q0, c1[i] - q1, c2[i] - q2, c3[i] - q3, c4[i] - q4
                sums[i] += (abs(a) + abs(b)) + (abs(c) + abs(d)) + abs(e)


@inlined
def _add_mismatches(sums: Floats, block: Ints, query: Ints, costs: Floats) -> None:
    for j in range(len(query)):
        code, cost, column = query[j], costs[j], block[j]
        for i in range(BLOCK):
            sums[i] += cost if column[i] != code else np.float32(0)


@inlined
def _to_cosine(sums: Floats, lengths: Floats, length: np.float32, all_costs: np.float32) -> None:
    # A category that matches adds half its cost to the dot product, so twice that product is
    # all the costs less the sums.
    for i in range(BLOCK):
        product = np.float32(2) * lengths[i] * length
        angle = max(np.float32(1) - (all_costs - sums[i]) / product, np.float32(0))
        sums[i] = angle if product > 0 else np.float32(1)


@inlined
def _insert(nearest: Ints, distances: Floats, row: int, distance: np.float32) -> None:
    # Rows arrive in order and never pass an equal one, so a tie goes to the earlier row.
    place = len(nearest) - 1
    while place > 0 and distances[place - 1] > distance:
        nearest[place], distances[place] = nearest[place - 1], distances[place - 1]
        place -= 1
    nearest[place], distances[place] = row, distance


@compiled
def scan(
    blocks: tuple[Floats, Ints, Floats],
    queries: tuple[Floats, Ints, Floats],
    costs: Floats,
    metric: int,
    keys: Floats,
    barred: Floats,
    nearest: Ints,
    distances: Floats,
) -> None:
    """Fill `nearest` and `distances` [queries, k], which come in as -1 and infinity.

    `blocks` and `queries` hold numbers, codes and lengths. A query passes over the rows whose key
    lies in its closed interval in `barred`. Euclidean distances are left squared.
    """
    numbers, codes, lengths = blocks
    query_numbers, query_codes, query_lengths = queries
    sums, nearer = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.uint8)
    words = nearer.view(np.uint64)
    all_costs = np.float32(costs.sum())
    last = nearest.shape[1] - 1
    for b in range(len(numbers)):
        block_numbers, block_codes = numbers[b], codes[b]
        for q in range(len(nearest)):
            for i in range(BLOCK):
                sums[i] = 0
            _add_numbers(sums, block_numbers, query_numbers[q], metric)
            if len(costs):
                _add_mismatches(sums, block_codes, query_codes[q], costs)
            if metric == COSINE:
                _to_cosine(sums, lengths[b], query_lengths[q], all_costs)
            worst = distances[q, last]
            for i in range(BLOCK):
                nearer[i] = sums[i] < worst
            # Few rows are nearer than the worst so far, so their flags are read eight at a time.
            for word in range(BLOCK // 8):
                flags = words[word]
                while flags:
                    lowest = flags & (~flags + np.uint64(1))
                    at, flags = 8 * word + np.int64(lowest * _BYTE_NUMBERS >> 56), flags ^ lowest
                    row = int(b * BLOCK + at)
                    if row >= len(keys) or barred[q, 0] <= keys[row] <= barred[q, 1]:
                        continue
                    if sums[at] < worst:
                        _insert(nearest[q], distances[q], row, sums[at])
                        worst = distances[q, last]

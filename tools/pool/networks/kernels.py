"""The compiled loops with which stored networks predict. They keep to the calling thread."""

import numpy as np

from ....store.base.arrays import Floats
from ....store.base.compiling import compiled_loosely, inlined

UNROLL = 4
_TILE = 256
_f = np.float32


@compiled_loosely
def affine(weight: Floats, bias: Floats, x: Floats, out: Floats) -> None:
    """Fill `out` with `weight @ x + bias`. Both sizes of `weight` are multiples of UNROLL.

    `x` may lack the last few rows, whose weights are zero.
    """
    last = len(x) - 1
    for start in range(0, x.shape[1], _TILE):
        end = min(start + _TILE, x.shape[1])
        # Sixteen products for each twelve loads and stores keep the multipliers busy.
        for o in range(0, len(weight), UNROLL):
            y0, y1 = out[o, start:end], out[o + 1, start:end]
            y2, y3 = out[o + 2, start:end], out[o + 3, start:end]
            for j in range(o, o + UNROLL):
                y, constant = out[j, start:end], bias[j]
                for i in range(end - start):
                    y[i] = constant
            for k in range(0, weight.shape[1], UNROLL):
                x0, x1 = x[k, start:end], x[min(k + 1, last), start:end]
                x2, x3 = x[min(k + 2, last), start:end], x[min(k + 3, last), start:end]
                a0, a1, a2, a3 = _four(weight, o, k)
                b0, b1, b2, b3 = _four(weight, o + 1, k)
                c0, c1, c2, c3 = _four(weight, o + 2, k)
                d0, d1, d2, d3 = _four(weight, o + 3, k)
                for i in range(end - start):
                    p, q, r, s = x0[i], x1[i], x2[i], x3[i]
                    y0[i] += a0 * p + a1 * q + a2 * r + a3 * s
                    y1[i] += b0 * p + b1 * q + b2 * r + b3 * s
                    y2[i] += c0 * p + c1 * q + c2 * r + c3 * s
                    y3[i] += d0 * p + d1 * q + d2 * r + d3 * s


@inlined
def _four(weight: Floats, row: int, at: int) -> tuple[np.float32, ...]:
    return weight[row, at], weight[row, at + 1], weight[row, at + 2], weight[row, at + 3]


@compiled_loosely
def attention_scores(query: Floats, key: Floats) -> Floats:
    """[keys, heads, queries, rows], from two of [heads, width, tokens, rows]."""
    heads, width, queries, rows = query.shape
    scores = np.zeros((key.shape[2], heads, queries, rows), np.float32)
    for head, asking, asked in np.ndindex(heads, queries, key.shape[2]):
        for at in range(width):
            for i in range(rows):
                scores[asked, head, asking, i] += (
                    query[head, at, asking, i] * key[head, at, asked, i]
                )
    return scores


@compiled_loosely
def attention_sums(weights: Floats, value: Floats) -> Floats:
    """[heads, width, queries, rows], from weights in the shape of the scores."""
    keys, heads, queries, rows = weights.shape
    sums = np.zeros((heads, value.shape[1], queries, rows), np.float32)
    for head, at, asking in np.ndindex(heads, value.shape[1], queries):
        for asked in range(keys):
            for i in range(rows):
                sums[head, at, asking, i] += (
                    weights[asked, head, asking, i] * value[head, at, asked, i]
                )
    return sums


@compiled_loosely
def layer_norm(x: Floats, weight: Floats, bias: Floats, epsilon: float) -> Floats:
    """Over the first axis of [width, rows]."""
    width, rows = x.shape
    mean, factor, out = np.zeros(rows, np.float32), np.zeros(rows, np.float32), np.empty_like(x)
    for at in range(width):
        for i in range(rows):
            mean[i] += x[at, i] / _f(width)
    for at in range(width):
        for i in range(rows):
            factor[i] += (x[at, i] - mean[i]) * (x[at, i] - mean[i])
    for i in range(rows):
        factor[i] = _f(1) / np.sqrt(factor[i] / _f(width) + _f(epsilon))
    for at in range(width):
        scale, shift = weight[at], bias[at]
        for i in range(rows):
            out[at, i] = (x[at, i] - mean[i]) * factor[i] * scale + shift
    return out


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

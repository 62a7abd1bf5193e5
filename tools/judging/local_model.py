"""What is worked out from texts with no LLM: their features, labels, and a varied sample."""

from dataclasses import dataclass
from warnings import catch_warnings

import numpy as np
import polars as pl

from ...store.base.arrays import Bools, Floats, Ints, Sparse
from ...store.schema.vocabulary import Vocabulary

_STRENGTH = 3.0
# A missed row hides among many, and so takes far more texts to rule out than a false one.
_LEAN = 8.0
# Likeness is in standard deviations. Up to `_USUAL_LIKENESS`, it makes a yes less likely.
_LIKENESS_WEIGHT, _USUAL_LIKENESS, _MOST_LIKENESS, _RARE_TERM = 0.3, 2.0, 4.0, 1e-4
_PASSES, _SCORES_AT_ONCE = 10, 2**22
_BANDS, _HASHES_IN_A_BAND, _SKETCHED_AT_ONCE = 8, 4, 10_000
_CLUSTERED, _DIMENSIONS = 5000, 48


@dataclass(frozen=True)
class TextFeatures:
    weights: Sparse
    terms: int
    """So many of its columns are terms. The others are an encoder's."""
    sketches: pl.DataFrame
    """A row for each text. Near-copies tend to agree in some column, and other texts in none."""

    def without_copies(self, texts: Ints) -> Bools:
        """Which of some texts are no near-copy of an earlier one."""
        own = self.sketches[texts].select(pl.all_horizontal(pl.all().is_first_distinct()))
        return own.to_series().to_numpy()


def features_of(texts: pl.Series, encoder: str = "") -> TextFeatures:
    vocabulary = Vocabulary.fit(texts, 0, encoder)
    weights, terms = vocabulary.weigh(texts), len(vocabulary.terms)
    return TextFeatures(weights, terms, _sketches(weights, terms))


def _sketches(weights: Sparse, terms: int) -> pl.DataFrame:
    """MinHash. A text with no known term gets its own number."""
    count, random = weights.shape[0], np.random.default_rng(0)
    hashes = random.integers(2**32, size=(_BANDS, _HASHES_IN_A_BAND, weights.shape[1]), dtype="u4")
    hashes[..., terms:] = 2**32 - 1
    bands = np.tile(np.arange(count, dtype="u4"), (_BANDS, 1))
    for start in range(0, count, _SKETCHED_AT_ONCE):
        part = weights[start : start + _SKETCHED_AT_ONCE]
        filled, places = np.flatnonzero(np.diff(part.indptr)), part.indices.astype(np.intp)
        for band, own in zip(bands, hashes, strict=True):
            least = [np.minimum.reduceat(each[places], part.indptr[filled]) for each in own]
            band[start + filled] = np.bitwise_xor.reduce(least)
    return pl.DataFrame(list(bands), orient="col")


def varied(texts: pl.Series, count: int, seed: int) -> list[str]:
    """The most typical text of each of `count` clusters, the largest first."""
    from sklearn.cluster import KMeans

    texts = texts.sample(min(len(texts), _CLUSTERED), seed=seed)
    vocabulary = Vocabulary.fit(texts, _DIMENSIONS)
    points = vocabulary.compact(vocabulary.weigh(texts))
    if not points.size or len(np.unique(points, axis=0)) <= count:
        return texts.head(count).to_list()
    clusters = KMeans(count, max_iter=20, random_state=seed).fit(points)
    typical = clusters.transform(points).argmin(0)[np.argsort(-np.bincount(clusters.labels_))]
    return texts.gather(typical).unique(maintain_order=True).to_list()


@dataclass(frozen=True)
class Guesses:
    """For each text."""

    labels: Ints
    chances: Floats
    """That the label is right, by the model's own account."""


def guess(features: TextFeatures, texts: Ints, labels: Ints, weights: Floats) -> Guesses:
    """Learn from some texts, and label them all. Each class is told from the rest."""
    from scipy.special import expit
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    classes, (count, width) = np.unique(labels), features.weights.shape
    if len(classes) < 2 or not width:
        return Guesses(np.full(count, np.bincount(labels, minlength=1).argmax()), np.zeros(count))
    taught, slopes, heights = features.weights[texts], [], []
    model = LogisticRegression(
        C=_STRENGTH, solver="liblinear", dual=True, tol=0.3, max_iter=_PASSES, random_state=0
    )
    for label in classes[len(classes) == 2 :]:
        own = labels == label
        lean = _LEAN * np.sqrt(np.sum(~own) / np.sum(own))
        with catch_warnings(action="ignore", category=ConvergenceWarning):  # A check will tell.
            model.fit(taught, own, weights * np.where(own, lean, 1))
        slopes.append(model.coef_[0].astype(np.float32))
        heights.append(model.intercept_[0])
    if len(classes) == 2:
        scores = features.weights @ slopes[0] + heights[0]
        is_yes = scores > 0
        is_yes[texts] = labels == classes[1]
        scores += _LIKENESS_WEIGHT * (_likeness(features, is_yes) - _USUAL_LIKENESS)
        return Guesses(classes[(scores > 0).astype(int)], expit(np.abs(scores)))
    matrix, step = np.column_stack(slopes), _SCORES_AT_ONCE // len(slopes)
    best, chances = np.empty(count, np.int64), np.empty(count)
    for start in range(0, count, step):
        part = slice(start, start + step)
        scores = expit(
            (features.weights[part] if count > step else features.weights) @ matrix + heights
        )
        best[part], chances[part] = scores.argmax(1), scores.max(1) / scores.sum(1)
    return Guesses(classes[best], chances)


def _likeness(features: TextFeatures, is_yes: Bools) -> Floats:
    """How much more each text is worded like the yeses than a usual no is.

    The clear yeses are never sent, and so never taught. Yet their other words point to the yeses
    that lack the telling one.
    """
    yes, no = ((own / own.sum()).astype(np.float32) @ features.weights for own in (is_yes, ~is_yes))
    odds, terms = np.zeros_like(yes), slice(features.terms)
    odds[terms] = np.log((yes[terms] + _RARE_TERM) / (no[terms] + _RARE_TERM))
    likeness = features.weights @ odds
    usual, spread = likeness[~is_yes].mean(), likeness[~is_yes].std() + 1e-6
    return np.asarray(np.minimum((likeness - usual) / spread, _MOST_LIKENESS), np.float64)

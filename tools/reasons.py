"""What moved a score: the boosted trees' own SHAP contributions, summed by column."""

import numpy as np
import polars as pl

from ..store.base.arrays import Features, Floats, Ints
from ..store.schema.schema import Schema
from ..store.schema.text_columns import text_of
from ..store.schema.vocabulary import words_in
from .pool.pool import Pool

_SAMPLE = 200
_WORDS = 3


def column_contributions(pool: Pool | None, features: Features, schema: Schema) -> Floats | None:
    """[rows, the schema's columns, classes or 1]; None if the pool has no boosted trees."""
    contributions = pool.contributions(features) if pool else None
    if contributions is None:
        return None
    sources = np.array(schema.feature_sources, object)
    parts = [contributions[:, sources == column.name].sum(axis=1) for column in schema.columns]
    return np.stack(parts, axis=1)


def telling_words(
    pool: Pool, features: Features, schema: Schema, name: str, outputs: Ints, signs: Floats
) -> pl.Series:
    """For each row, the words of a text that move its output furthest in the direction of its sign.

    The `text` model's weights say which those are. Without that model, they are the rarest words.
    """
    assert features.cells is not None
    known = {column.name: column.vocabulary for column in schema.texts if column.vocabulary}
    words = words_in(text_of(features.cells[name])).unique(maintain_order=True)
    distinct = words["term"].unique()
    terms = known[name].weigh(distinct, as_words=True)
    rows = words["row"].to_numpy()
    places = words["term"].cast(pl.Enum(distinct)).to_physical().to_numpy()
    if (weights := pool.term_weights()) is None:
        pull = terms.sum(axis=1)[places]
    else:
        widths = [len(vocabulary.components) for vocabulary in known.values()]
        start = len(weights) - sum(widths[list(known).index(name) :])
        scores = terms @ weights[start : start + terms.shape[1]]
        pull = scores[places, outputs[rows]] * signs[rows]
    ranked = words.with_columns(pull=pull).filter(pl.col("pull") > 0)
    ranked = ranked.sort("pull", descending=True, maintain_order=True)
    named = ranked.group_by("row").agg(pl.col("term").head(_WORDS).str.join(", "))
    none = pl.repeat(None, len(features), dtype=pl.String, eager=True)
    return none.scatter(named["row"], named["term"])


def importance(pool: Pool | None, features: Features, schema: Schema) -> dict[str, float]:
    """Each column's share of the mean absolute contribution on a sample, largest first."""
    sample = features.take(np.random.default_rng(0).permutation(len(features))[:_SAMPLE])
    contributions = column_contributions(pool, sample, schema)
    if contributions is None:
        return {}
    sizes = np.abs(contributions).mean(axis=(0, 2))
    shares = sizes / (sizes.sum() or 1)
    return {schema.columns[i].name: float(shares[i]) for i in np.argsort(-shares, kind="stable")}

"""What moved a score: the boosted trees' own SHAP contributions, summed by column."""

import numpy as np

from ..store.base.arrays import Features, Floats
from ..store.schema.schema import Schema
from .pool.pool import Pool

_SAMPLE = 200


def column_contributions(pool: Pool | None, features: Features, schema: Schema) -> Floats | None:
    """[rows, the schema's columns, classes or 1]; None if the pool has no boosted trees."""
    contributions = pool.contributions(features) if pool else None
    if contributions is None:
        return None
    sources = np.array(schema.feature_sources, object)
    parts = [contributions[:, sources == column.name].sum(axis=1) for column in schema.columns]
    return np.stack(parts, axis=1)


def importance(pool: Pool | None, features: Features, schema: Schema) -> dict[str, float]:
    """Each column's share of the mean absolute contribution on a sample, largest first."""
    sample = features.take(np.random.default_rng(0).permutation(len(features))[:_SAMPLE])
    contributions = column_contributions(pool, sample, schema)
    if contributions is None:
        return {}
    sizes = np.abs(contributions).mean(axis=(0, 2))
    shares = sizes / (sizes.sum() or 1)
    return {schema.columns[i].name: float(shares[i]) for i in np.argsort(-shares, kind="stable")}

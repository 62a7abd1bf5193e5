"""What a model of release 0.1 must be told to read today's cells as it read its training rows."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..base.arrays import Floats
from ..tables.cells.dates import DAY, SPREADSHEET_EPOCH
from ..tables.cells.units import PERCENT, canonical_unit, is_sign
from .schema import Schema

Stored = Mapping[str, Any]


def with_fitted_scale(settings: Stored, numeric: Floats, labels: Floats) -> dict[str, Any]:
    """A model's settings, with the unit and the scale of each column.

    That release read 7.5% as 7.5 from text and as 0.075 from a workbook, and a workbook's durations
    as dates in 1900. The training values show which a column met.
    """
    sources = Schema.model_validate(settings["features"]).feature_sources
    from_text = bool(settings.get("text_file"))

    def told(column: Stored, values: Floats) -> dict[str, Any]:
        notation = dict(column.get("notation", {}))
        sizes = np.abs(values[np.isfinite(values)])
        if column.get("kind") == "date":
            since = values[np.isfinite(values)] * DAY - SPREADSHEET_EPOCH
            if len(since) and since.min() >= 0 and since.max() < 365 * DAY:
                notation["clock"] = "hours"
        elif (signs := _signs(column, notation)) == [PERCENT]:
            notation["unit"] = PERCENT
        elif len(signs) == 1 and not notation.get("unit"):
            notation["unit"] = canonical_unit(signs[0])
        elif len(sizes) and (sizes.max() <= 1 or (not from_text and np.median(sizes) <= 2)):
            notation["percent"] = 1.0 if PERCENT in signs else 0.01
        return {**column, "notation": notation}

    columns = [
        told(column, numeric[:, sources.index(column["name"])])
        if column["kind"] in ("number", "date")
        else column
        for column in settings["features"]["columns"]
    ]
    target = settings["target"]
    return {
        **settings,
        "features": {**settings["features"], "columns": columns},
        "target": told(target, labels) if target["task"] == "regression" else target,
    }


def _signs(column: Stored, notation: Stored) -> list[str]:
    """Those that were dropped from a column's numbers."""
    if said := re.search(r", ([^,]+) dropped", column.get("reading", "")):
        return said[1].split(" and ")
    return [sign for sign in map(str.strip, notation.get("signs", ())) if is_sign(sign)]

"""A Parquet file that is too large to be worth loading, and that DuckDB scans in place."""

from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from .table import SqlColumn, Table, plain_frame

_MOST_LISTED = 50


class ScannedTable(Table):
    """`frame` holds only its first rows. A whole column is read when its values are looked up."""

    def __init__(self, first_rows: Table, path: Path) -> None:
        vars(self).update(vars(first_rows), _values={})
        self.path, self.most_listed = path.resolve(), _MOST_LISTED
        self._about = pq.read_metadata(path)

    def __len__(self) -> int:
        return int(self._about.num_rows)

    def cells(self, field: SqlColumn) -> pl.Series:
        return self._scan().select(pl.nth(self._position(field))).collect().to_series()

    def take(self, rows: list[int]) -> pl.DataFrame:
        groups, start, parts = self._about.num_row_groups, 0, [self.frame.clear()]
        for size in (self._about.row_group(group).num_rows for group in range(groups)):
            if inside := sorted(row for row in rows if start <= row < start + size):
                span = self._scan().slice(inside[0], inside[-1] - inside[0] + 1).collect()
                parts.append(plain_frame(span[[row - inside[0] for row in inside]]))
            start += size
        order = {row: at for at, row in enumerate(sorted(rows))}
        return pl.concat(parts, how="vertical_relaxed")[[order[row] for row in rows]]

    def extent(self, field: SqlColumn) -> tuple[Any, Any] | None:
        """By the file's own statistics."""
        groups = map(self._about.row_group, range(self._about.num_row_groups))
        found = [group.column(self._position(field)).statistics for group in groups]
        if not all(part is not None and part.has_min_max for part in found):
            return None
        return min(part.min for part in found), max(part.max for part in found)

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.path, glob=False, hive_partitioning=False)

    def _position(self, field: SqlColumn) -> int:
        return list(self.fields).index(field.name)

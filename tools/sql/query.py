"""The typed request: what most questions ask of a table. A model fills it in; we compile it."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

Scalar = bool | int | float | str
Operator = Literal[
    "=", "!=", "<", "<=", ">", ">=", "between", "in",
    "has", "contains", "starts_with", "ends_with", "missing",
]  # fmt: skip
Aggregate = Literal["count", "count_distinct", "sum", "mean", "minimum", "maximum"]
QueryKind = Literal[
    "retrieval", "projection", "superlative", "top", "distinct", "existence", "deletion", "update",
    "count", "count_distinct", "sum", "mean", "minimum", "maximum", "group",
]  # fmt: skip

ROW_KINDS = ("retrieval", "projection", "superlative", "top")
CHANGE_KINDS = ("deletion", "update")
_WITHOUT_COLUMN = ("retrieval", "projection", "existence", "deletion", "update", "count")


class QueryError(ValueError):
    """A request does not fit the table, so the question is unanswerable. The text says why."""


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Comparison(_Frozen):
    """A test of one cell. On an empty cell, every test but `missing` is unknown."""

    column: str
    op: Operator
    values: tuple[Scalar, ...] = ()

    @model_validator(mode="after")
    def _check_arity(self) -> Self:
        wanted = {"missing": 0, "between": 2, "in": max(len(self.values), 1)}.get(self.op, 1)
        if len(self.values) != wanted:
            raise ValueError(f"`{self.op}` takes {wanted} values, not {len(self.values)}")
        return self


class Logic(_Frozen):
    """Conditions joined by `and` or `or`, or one condition under `not`."""

    op: Literal["and", "or", "not"]
    conditions: tuple["Comparison | Logic", ...]

    @model_validator(mode="after")
    def _check_arity(self) -> Self:
        if not self.conditions or (self.op == "not" and len(self.conditions) > 1):
            raise ValueError(f"`{self.op}` cannot take {len(self.conditions)} conditions")
        return self


Condition = Comparison | Logic


class Change(_Frozen):
    """A new value for a column; None empties the cell."""

    column: str
    value: Scalar | None


class Query(_Frozen):
    """What to do with the rows that meet `where`."""

    kind: QueryKind
    where: Condition | None = None
    column: str | None = None
    """What is aggregated, ranked or listed without repeats."""
    columns: tuple[str, ...] = ()
    """What a projection shows, and a ranking if not the rows' names."""
    order: Literal["highest", "lowest"] | None = None
    n: int | None = None
    """How many ranks `top`, or a ranked `group`, keeps."""
    by: str | None = None
    aggregate: Aggregate | None = None
    changes: tuple[Change, ...] = ()
    negated: bool = False
    """Whether `existence` asks if there is no such row."""

    @property
    def names_rows(self) -> bool:
        """Whether the answer is the names of some rows."""
        return self.kind == "retrieval" or (self.kind in ROW_KINDS and not self.columns)

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        measure = self.aggregate if self.kind == "group" else self.kind
        needs = {
            "aggregate": self.kind == "group",
            "by": self.kind == "group",
            "column": measure not in _WITHOUT_COLUMN,
            "columns": self.kind == "projection",
            "order": self.kind in ("superlative", "top") or self.n is not None,
            "n": self.kind == "top",
            "changes": self.kind == "update",
        }
        for name, needed in needs.items():
            if needed and getattr(self, name) in (None, ()):
                raise ValueError(f"a request of kind `{self.kind}` needs `{name}`")
        if self.n is not None and self.n < 1:
            raise ValueError("`n` must be at least 1")
        return self


def comparisons(condition: Condition | None) -> Iterator[Comparison]:
    """The tests in a condition, from left to right."""
    if isinstance(condition, Comparison):
        yield condition
    elif condition is not None:
        for part in condition.conditions:
            yield from comparisons(part)

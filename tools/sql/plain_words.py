"""A request in plain words, so that the user can see whether the question was understood."""

from .literals import spelled
from .query import Comparison, Condition, Query, Scalar

_OPERATORS = {
    "=": "is", "!=": "is not", "<": "is below", "<=": "is at most", ">": "is above",
    ">=": "is at least", "has": "lists", "contains": "contains", "starts_with": "starts with",
    "ends_with": "ends with", "in": "is one of", "between": "is from",
}  # fmt: skip


def describe(request: Query) -> str:
    """One sentence that says all that the request does."""
    where = f" where {describe_condition(request.where)}" if request.where else ""
    rows = f"the rows{where}" if where else "all rows"
    shown = f"the {' and '.join(request.columns)} of " if request.columns else ""
    match request.kind:
        case "retrieval":
            return f"List {rows}."
        case "projection":
            return f"Show {shown}{rows}."
        case "superlative" | "top":
            ranked = f"{request.n} rows" if request.kind == "top" else "row"
            return (
                f"Among {rows}, find {shown}the {ranked} with the {request.order} {request.column}."
            )
        case "distinct":
            return f"List the distinct values of {request.column} in {rows}."
        case "existence":
            return f"Say whether there is {'no' if request.negated else 'a'} row{where}."
        case "deletion":
            return f"Delete {rows}."
        case "update":
            changes = (f"{change.column} to {_literal(change.value)}" for change in request.changes)
            return f"In {rows}, set {' and '.join(changes)}."
        case "group":
            measure = _measure(request.aggregate or "count", request.column)
            ranking = f", {request.order} first" if request.order else ""
            kept = f", and keep the first {request.n}" if request.n else ""
            return f"Among {rows}, find {measure} for each {request.by}{ranking}{kept}."
        case "count":
            return f"Count {rows}."
        case _:
            return f"Find {_measure(request.kind, request.column)} in {rows}."


def _measure(kind: str, column: str | None) -> str:
    if kind == "count":
        return "the number of rows"
    return f"the {'number of distinct values' if kind == 'count_distinct' else kind} of {column}"


def _literal(value: Scalar | None) -> str:
    if value is None:
        return "empty"
    return f'"{value}"' if isinstance(value, str) else spelled(value)


def describe_condition(condition: Condition, *, nested: bool = False) -> str:
    if isinstance(condition, Comparison):
        if condition.op == "missing":
            return f"{condition.column} is missing"
        values = (" to " if condition.op == "between" else ", ").join(
            map(_literal, condition.values)
        )
        return f"{condition.column} {_OPERATORS[condition.op]} {values}"
    if condition.op == "not":
        return f"not ({describe_condition(condition.conditions[0])})"
    joined = f" {condition.op} ".join(
        describe_condition(c, nested=True) for c in condition.conditions
    )
    return f"({joined})" if nested and len(condition.conditions) > 1 else joined

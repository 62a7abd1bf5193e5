"""Three ways to put each request."""

from ...tools.sql.literals import spelled
from ...tools.sql.query import Comparison, Condition, Query
from ...tools.sql.spellings import words_of
from .domains import Domain

WORDINGS = 3
_QUESTIONS = {
    "retrieval": (
        "Give me the {plural} {where}.",
        "List all {plural} {where}.",
        "Which are the {plural} {where}?",
    ),
    "deletion": (
        "Forget the {plural} {where}, and name all who remain.",
        "Delete all {plural} {where}. Give the names that are left.",
        "Remove the {plural} {where}. Which names are still there?",
    ),
    "update": (
        "Replace the {column} with N/A for the {plural} {where}. Give each {key} and {column}.",
        "Set the {column} to N/A for all {plural} {where}, and show each {key} and {column}.",
        "For the {plural} {where}, change the {column} to N/A. What is each one's {column} now?",
    ),
    "superlative": (
        "Give me one {noun} with the {order} {column} among the {plural} {where}.",
        "Among the {plural} {where}, name one with the {order} {column}.",
        "Which {noun} has the {order} {column}, of those {where}?",
    ),
    "sum": (
        "Sum the {column} of the {plural} {where}.",
        "Add up the {column} over all {plural} {where}.",
        "What is the total {column} of the {plural} {where}?",
    ),
    "count": (
        "Count the {plural} {where}.",
        "Give the number of {plural} {where}.",
        "How many {plural} are there {where}?",
    ),
    "existence": (
        "Is there any {noun} {where}?",
        "Is it true that there is at least one {noun} {where}?",
        "Does any {noun} exist {where}?",
    ),
    "negated": (
        "Is there no {noun} {where}?",
        "Is it true that there are no {plural} {where}?",
        "Am I right that no {noun} exists {where}?",
    ),
    "projection": (
        "Give me the {key} and {column} of the {plural} {where}.",
        "Show each {key} with its {column}, for all {plural} {where}.",
        "What are the {key} and {column} of the {plural} {where}?",
    ),
}
_TESTS = (
    ("whose ", "{column} {verb} {value}"),
    ("for which ", "the {column} {verb} {value}"),
    ("where ", "{column} {verb} {value}"),
)
_VERBS = {
    "=": ("is", "is not"),
    ">": ("is higher than", "is not higher than"),
    "<": ("is lower than", "is not lower than"),
    "has": ("include", "do not include"),
    "ends_with": ("ends with", "does not end with"),
}


def word(request: Query, wording: int, key: str, domain: Domain) -> str:
    """Every request of a suite has a condition."""
    opening, form = _TESTS[wording]
    assert request.where is not None
    named = [*request.columns, *(change.column for change in request.changes)]
    column = request.column or (named[-1] if named else "")
    return _QUESTIONS["negated" if request.negated else request.kind][wording].format(
        plural=domain.plural,
        noun=domain.noun,
        where=opening + _condition(request.where, form),
        column=words_of(column),
        key=words_of(key),
        order=request.order,
    )


def _condition(condition: Condition, form: str, *, negated: bool = False) -> str:
    if isinstance(condition, Comparison):
        column, verb = words_of(condition.column), _VERBS[condition.op][negated]
        if condition.op == "has" and not column.endswith("s"):
            verb = ("includes", "does not include")[negated]
        return form.format(column=column, verb=verb, value=spelled(condition.values[0]))
    if condition.op == "not":
        return _condition(condition.conditions[0], form, negated=True)
    return f" {condition.op} ".join(_condition(part, form) for part in condition.conditions)

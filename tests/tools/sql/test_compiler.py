"""The compiled SQL against an evaluator that shares no code with it."""

import random
import unicodedata

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.requests import tables_of
from tabthink.tools.answers.findings import findings
from tabthink.tools.answers.matching import items_of
from tabthink.tools.sql.query import Change, Comparison, Logic, Query

TEXT, NUMBER, LIST, DIGITS, JOINED = "order", 'say "hi"', "O'Neil; --", "50%", "a|b"
WORDS = ["order", 'say "hi"', "O'Neil; --", "50%", "5_%", "a|b", "Café", "CAFE ", "Austria", "$1"]
LITERALS = st.sampled_from([*WORDS, "cafe", "Australia", "%", "_", "a", "' OR 1=1 --"])
ITEMS = ["Music", "Musical", "music", "50%", "O'Neil; --"]
SMALL = st.integers(-2, 3)
SCHEMA = {
    TEXT: pl.String, NUMBER: pl.Int64, LIST: pl.List(pl.String), DIGITS: pl.String,
    JOINED: pl.String,
}  # fmt: skip

item_lists = st.lists(st.sampled_from(ITEMS), min_size=1, max_size=3)


def random_rows(seed):
    rng = random.Random(seed)

    def listed():
        return rng.choices(ITEMS, k=rng.randint(1, 3))

    rows = [
        {
            TEXT: rng.choice([*WORDS, None, None]),
            NUMBER: rng.choice([-2, -1, 0, 1, 2, 3, None, None]),
            LIST: rng.choice([listed(), listed(), None]),
            DIGITS: rng.choice(["9", "10", " 10", "-1.5", None]),
            JOINED: rng.choice(["|".join(listed()), "|".join(listed()), None]),
        }
        for _ in range(8 * seed)
    ]
    return [ANCHOR, *rows, ANCHOR, ANCHOR | {DIGITS: "n/a"}]


# These rows make DIGITS mostly numbers and JOINED a column of lists, and are duplicates and ties.
ANCHOR = {TEXT: "50%", NUMBER: 3, LIST: ["Music"], DIGITS: "2", JOINED: "Musical| 50%"}
ROWS = [random_rows(seed) for seed in (1, 3)]
OPEN = [tables_of(pl.DataFrame(rows, schema=SCHEMA), TEXT) for rows in ROWS]
tables = st.sampled_from(ROWS)


@pytest.fixture(scope="module", autouse=True)
def closing():
    with OPEN[0], OPEN[1]:
        yield


def comparing(columns, ops, values, size=1):
    return st.builds(
        Comparison,
        column=st.sampled_from(columns),
        op=st.sampled_from(ops),
        values=st.tuples(*[values] * size),
    )


conditions = st.recursive(
    st.one_of(
        comparing([TEXT], ["=", "!=", "contains", "starts_with", "ends_with"], LITERALS),
        comparing([TEXT], ["in"], LITERALS, 2),
        comparing([NUMBER], ["=", "!=", "<", "<=", ">", ">="], SMALL | st.just(0.5)),
        comparing([NUMBER], ["between", "in"], SMALL, 2),
        comparing([DIGITS], ["<", ">="], st.integers(0, 11)),
        comparing([LIST, JOINED], ["has", "contains"], st.sampled_from([*ITEMS, "Mus"])),
        comparing(list(SCHEMA), ["missing"], st.none(), 0),
    ),
    lambda inner: (
        st.builds(Logic, op=st.just("not"), conditions=st.tuples(inner))
        | st.builds(Logic, op=st.sampled_from(["and", "or"]), conditions=st.tuples(inner, inner))
    ),
    max_leaves=4,
)


def bare(text):
    letters = unicodedata.normalize("NFKD", text)
    return "".join(c for c in letters if not unicodedata.combining(c)).lower()


def same(left, right):
    return bare(left).replace(" ", "") == bare(right).replace(" ", "")


def number(row, column):
    try:
        return float(row[column])
    except (TypeError, ValueError):
        return None


def items(row, column):
    cell = row[column]
    if cell is None:
        return []
    if column == JOINED:
        return [item.strip() for item in cell.split("|")]
    return cell if column == LIST else [cell]


def holds(condition, row):
    """True, False, or None for unknown."""
    if condition is None:
        return True
    if isinstance(condition, Logic):
        parts = [holds(part, row) for part in condition.conditions]
        if condition.op == "not":
            return None if parts[0] is None else not parts[0]
        decisive = condition.op == "or"
        return decisive if decisive in parts else None if None in parts else not decisive
    column, op, values = condition.column, condition.op, condition.values
    cell = row[column]
    if op == "missing" or cell is None:
        return cell is None if op == "missing" else None
    if op == "has":
        return any(same(item, values[0]) for item in items(row, column))
    if op in ("contains", "starts_with", "ends_with"):
        text, part = bare("|".join(cell) if column == LIST else cell), bare(values[0])
        return {
            "contains": part in text,
            "starts_with": text.startswith(part),
            "ends_with": text.endswith(part),
        }[op]
    if column == TEXT:
        return any(same(cell, value) for value in values) != (op == "!=")
    if (x := number(row, column)) is None:
        return None
    low = values[0]
    return {
        "=": x == low, "!=": x != low, "<": x < low, "<=": x <= low, ">": x > low, ">=": x >= low,
        "between": low <= x <= values[-1], "in": x in values,
    }[op]  # fmt: skip


def aggregate(kind, rows, column):
    known = [x for row in rows if (x := number(row, column)) is not None]
    if kind == "count" or not known:
        return len(rows) if kind == "count" else None
    return {
        "sum": sum(known), "mean": sum(known) / len(known),
        "minimum": min(known), "maximum": max(known),
    }[kind]  # fmt: skip


def best(things, score, order, n):
    sign = -1 if order == "highest" else 1
    scored = [(sign * score(thing), thing) for thing in things if score(thing) is not None]
    kept = [pair for pair in scored if sum(other < pair[0] for other, _ in scored) < n]
    return [thing for _, thing in sorted(kept, key=lambda pair: pair[0])]


def run(rows, **request):
    return OPEN[ROWS.index(rows)].run_request(Query(**request))


def matching(rows, where):
    return [row for row in rows if holds(where, row)]


optional = conditions | st.none()
measures = st.sampled_from([NUMBER, DIGITS])
aggregates = st.sampled_from(["count", "sum", "mean", "minimum", "maximum"])
orders = st.sampled_from(["highest", "lowest"])


@settings(max_examples=60)
@given(tables, conditions)
def test_retrieval_finds_the_matching_rows_and_counts_the_unknown_ones(rows, where):
    result = run(rows, kind="retrieval", where=where)
    assert result.rows == [index for index, row in enumerate(rows) if holds(where, row)]
    assert result.answer == [row[TEXT] for row in matching(rows, where)]
    assert result.unknown == sum(holds(where, row) is None for row in rows)


@settings(max_examples=30)
@given(tables, optional, aggregates, measures)
def test_aggregates_leave_out_unknown_values(rows, where, kind, column):
    result = run(rows, kind=kind, column=column, where=where)
    assert result.answer == pytest.approx(aggregate(kind, matching(rows, where), column))
    lacking = [row for row in matching(rows, where) if number(row, column) is None]
    undecided = sum(holds(where, row) is None for row in rows)
    assert result.unknown == undecided + (0 if kind == "count" else len(lacking))


@settings(max_examples=30)
@given(tables, optional, measures, orders, st.integers(1, 3))
def test_rankings_keep_every_tie(rows, where, column, order, n):
    kind = "superlative" if n == 1 else "top"
    result = run(rows, kind=kind, column=column, order=order, n=n, where=where)
    winners = best(matching(rows, where), lambda row: number(row, column), order, n)
    assert result.frame.to_dicts() == winners


@settings(max_examples=40)
@given(tables, optional, st.sampled_from([TEXT, LIST, JOINED]), aggregates, orders | st.none())
def test_groups_take_a_row_once_for_each_item(rows, where, by, kind, order):
    groups = {}
    for row in matching(rows, where):
        for item in set(items(row, by)):
            groups.setdefault(item, []).append(row)
    expected = [[name, aggregate(kind, groups[name], NUMBER)] for name in sorted(groups)]
    if order:
        expected = best(expected, lambda pair: pair[1], order, 2)
    result = run(
        rows, kind="group", by=by, aggregate=kind, column=NUMBER, where=where, order=order,
        n=order and 2,
    )  # fmt: skip
    assert result.answer == [[name, pytest.approx(value)] for name, value in expected]


@settings(max_examples=20)
@given(tables, optional, st.sampled_from([TEXT, NUMBER, LIST, JOINED]), st.booleans())
def test_distinct_projection_and_existence(rows, where, column, negated):
    found = matching(rows, where)
    distinct = sorted({item for row in found for item in items(row, column)})
    assert run(rows, kind="distinct", column=column, where=where).answer == distinct
    assert run(rows, kind="count_distinct", column=column, where=where).answer == len(distinct)
    projection = run(rows, kind="projection", columns=[DIGITS, column], where=where)
    assert projection.answer == [[row[DIGITS], row[column]] for row in found]
    existence = run(rows, kind="existence", negated=negated, where=where)
    assert existence.answer is (bool(found) != negated)


@settings(max_examples=25)
@given(tables, optional, LITERALS, SMALL | st.none())
def test_deletion_and_update_spare_the_unknown_rows(rows, where, text, value):
    deletion = run(rows, kind="deletion", where=where)
    assert deletion.frame.to_dicts() == [row for row in rows if not holds(where, row)]
    changes = [Change(column=TEXT, value=text), Change(column=NUMBER, value=value)]
    update = run(rows, kind="update", changes=changes, where=where)
    changed = [row | {TEXT: text, NUMBER: value} if holds(where, row) else row for row in rows]
    assert update.frame.to_dicts() == changed
    assert update.answer == deletion.answer == len(matching(rows, where))


KINDS = [
    "retrieval", "projection", "superlative", "top", "distinct", "existence", "count",
    "count_distinct", "sum", "mean", "minimum", "maximum", "group",
]  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=6)
@given(optional, measures, st.sampled_from([TEXT, LIST, JOINED]), aggregates)
def test_a_request_and_its_shown_sql_have_one_answer_rows_and_unknowns(
    kind, where, measure, by, aggregate
):
    rows, opened = ROWS[1], OPEN[1]
    column = by if "distinct" in kind else measure
    fields = {"by": by, "aggregate": aggregate} if kind == "group" else {"order": "lowest", "n": 2}
    columns = [by, measure] if kind == "projection" else []
    asked = run(rows, kind=kind, where=where, column=column, columns=columns, **fields)
    again = opened.run_sql(asked.sql)
    assert [v for v in items_of(again.answer) if v is not None] == [
        v for v in items_of(asked.answer) if v is not None
    ]
    assert (again.rows, again.unknown) == (asked.rows, asked.unknown)
    assert findings(opened, again, None)["warnings"] == findings(opened, asked, None)["warnings"]

    def has_values(row):
        counts = kind in ("retrieval", "projection", "existence", "count")
        counts |= kind == "group" and aggregate == "count"
        value = row[column] if "distinct" in kind else number(row, column)
        return (counts or value is not None) and (kind != "group" or row[by] is not None)

    met = [holds(where, row) for row in rows]
    lacking = sum(m is True and not has_values(row) for m, row in zip(met, rows, strict=True))
    undecided = [row for m, row in zip(met, rows, strict=True) if m is None]
    if ranked := kind in ("superlative", "top"):  # A row that ranks too low could not have counted.
        last = max((number(rows[at], column) for at in asked.rows), default=float("inf"))
        undecided = [row for row in undecided if not has_values(row) or number(row, column) <= last]
    assert asked.unknown == len(undecided) + lacking
    if not ranked:
        assert asked.rows == [at for at, row in enumerate(rows) if met[at] and has_values(row)]

"""A join that repeats the rows under a sum, a mean or a count.

    SELECT sum(m.fee) FROM member m JOIN loan l ON l.member_id = m.id

takes a member's fee once for each loan. The measured rows are numbered, and counted in each group.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from ....store.base.wording import counted
from ..selects.joins import Joins, qualified
from ..selects.rewriting import Edit, Node, edited, fill, holds, over_rows, over_source
from ..selects.statement import aggregates, group_keys, passes_rows, sources, valued
from ..spellings import singular, words_of
from .check import Finding
from .subject import Subject

_ADVICE = (
    "If each row should count once, aggregate before joining, or filter with IN in place of the "
    "join."
)
_DIFFERS: dict[type[Node], str] = {
    exp.Sum: "joined > once AND total <> fair",
    exp.Avg: "abs(1.0 * total * once - 1.0 * fair * joined) > 1e-9 * abs(1.0 * total * once)",
    exp.Count: "joined > once",
}
_COUNTED = re.compile(r"\b(?:how many|numbers? of|count of|the most|the fewest)((?: \w+){1,3})")


@dataclass(frozen=True)
class _Numbered:
    """A query in which the measured rows can be told apart."""

    select: exp.Select
    numbers: list[Node]
    names: list[str]
    joined: bool
    """Whether there is a join at all."""
    safe: bool
    """Whether the joins' keys alone show that no row repeats."""


def repeated_rows(subject: Subject) -> Iterator[Finding]:
    for select in subject.statement.find(exp.Select) if subject.joins else ():
        joins = Joins(subject.statement, select)
        for aggregate, columns in _measures(joins):
            units = [{at for column in columns for at in joins.owners(column)}]
            if not columns and len(joins.sources) > 1:
                units = [{at} for at in _counted(subject, joins, aggregate)]
            # It is enough that the rows of one unit do not repeat.
            found: list[Finding | None] = []
            for unit in filter(None, units):
                rows = _numbered(subject, joins, unit, columns)
                found.append(_finding(subject, select, aggregate, rows) if rows else None)
                if found[-1] is None or found[-1].passed:
                    del found[:-1]
                    break
            yield from filter(None, found[:1])


def _measures(joins: Joins) -> Iterator[tuple[Node, list[exp.Column]]]:
    """`sum(line.price + sale.postage)` is two sums, of which the second repeats its rows."""
    for aggregate in dict.fromkeys(aggregates(joins.select)):
        if type(aggregate) not in _DIFFERS or isinstance(aggregate.this, exp.Distinct):
            continue
        plain = isinstance(aggregate, exp.Sum) and not isinstance(aggregate.parent, exp.Filter)
        terms = list(aggregate.this.flatten()) if isinstance(aggregate.this, exp.Add) else []
        if plain and len({frozenset(own) for own in map(joins.owners, terms) if own}) > 1:
            yield from ((exp.Sum(this=t.copy()), list(valued(t))) for t in terms if joins.owners(t))
        else:
            yield aggregate, list(valued(aggregate.this))


def _counted(subject: Subject, joins: Joins, count: Node) -> list[int]:
    """The sources for whose rows `count(*)`, or a sum of ones, may stand."""
    every = list(range(len(joins.sources)))
    nouns = [_nouns(joins.name(at)) for at in every]
    if named := _named(subject, count, nouns):
        return named
    linked = {
        0,
        *(step.end for link in joins.links if not link.start for step in joins.onward(link)),
    }
    tables = [subject.statement.table_of(source) for source in joins.sources]
    if len(linked) < len(every) or (len(every) == 2 and tables[0] is tables[1]):
        return []  # It counts pairs on purpose.
    meant = [at for at in every if not _is_idle(subject, joins, at, nouns)] or every
    return sorted(meant, key=lambda at: not _is_safe(subject, joins, {at}))


def _named(subject: Subject, count: Node, nouns: list[list[str]]) -> list[int]:
    """Which of some tables' names a count's alias or the question says that it counts."""
    phrases = _COUNTED.findall(words_of(subject.words or " "))
    for phrase in [count.parent.alias if count.parent else "", *phrases[: len(phrases) == 1]]:
        said = _nouns(re.split(r"\b(?:of|in|for|per|by|with|that|who)\b", words_of(phrase))[0])
        whole = [at for at, own in enumerate(nouns) if own and set(own) <= set(said)]
        if named := whole or [at for at, own in enumerate(nouns) if set(own[-1:]) & set(said)]:
            return named
    return []


def _nouns(name: str) -> list[str]:
    return [singular(word) for word in re.findall(r"[^\W\d]{3,}", words_of(name))]


def _is_idle(subject: Subject, joins: Joins, at: int, nouns: list[list[str]]) -> bool:
    """Whether a source is only joined: no clause uses it, and the question does not speak of it."""
    linking = [test for link in joins.links for test in link.tests]
    columns = (c for c in joins.select.find_all(exp.Column) if at in joins.owners(c))
    if subject.words is None or any(not any(holds(t, c) for t in linking) for c in columns):
        return False
    if len({link.end for link in joins.links if link.start == at}) > 1:
        return False
    others = {noun for other, own in enumerate(nouns) if other != at for noun in own}
    name = "".join(noun for noun in nouns[at] if noun not in others) or "".join(nouns[at])
    said = (noun for noun in _nouns(subject.words) if noun not in others)
    return not any(
        name.endswith(noun) or (len(noun) > 3 and (noun in name or name in noun)) for noun in said
    )


def _numbered(
    subject: Subject, joins: Joins, measured: set[int], columns: list[exp.Column]
) -> _Numbered | None:
    if any(_is_made(source) for source in joins.sources):
        return None
    if not all(joins.sources[at].alias_or_name for at in measured):
        return None
    edits: list[Edit] = []
    numbers: list[Node] = []
    names, joined, safe = [], len(joins.sources) > 1, _is_safe(subject, joins, measured)
    for at in sorted(measured):
        source = joins.sources[at]
        table = subject.statement.table_of(source)
        inner = _within(subject, source, [c.name for c in columns if at in joins.owners(c)])
        names += inner.names if inner else [joins.name(at)]
        if table is not None and (key := subject.keys(table).primary_key):
            numbers += [qualified(source, name) for name in key]
            continue
        if inner is None:
            body, added = over_source(source, exp.Star()), [fill("row_number() OVER ()")]
        else:
            body, added = inner.select, inner.numbers
            joined, safe = joined or inner.joined, safe and inner.safe
        added = [exp.alias_(number, f"_number_{at}_{n}") for n, number in enumerate(added)]
        own = [qualified(source, number.alias) for number in added]
        edits.append((source, body.select(*added).subquery(own[0].args["table"].copy())))
        numbers += own
    select = edited(joins.select, *edits)
    assert isinstance(select, exp.Select)
    return _Numbered(select, numbers, names, joined, safe)


def _is_made(source: Node) -> bool:
    """A list that is taken apart, or a series, repeats a row on purpose."""
    inner = source.this if isinstance(source, exp.Lateral) else source
    return not (isinstance(inner, exp.Subquery) or (isinstance(inner, exp.Table) and inner.name))


def _within(subject: Subject, source: Node, names: list[str]) -> _Numbered | None:
    """The rows that a sub-query hands on, since its own join may have repeated them."""
    statement = subject.statement
    inner = statement.query_of(source)
    if inner is None or not passes_rows(inner) or not names:
        return None
    joins, wanted = Joins(statement, inner), {name.lower() for name in names}
    shown = [part for part in inner.expressions if part.alias_or_name.lower() in wanted]
    columns = [column for part in shown for column in valued(part)]
    measured = {at for column in columns for at in joins.owners(column)}
    for name in wanted - {part.alias_or_name.lower() for part in shown}:  # A star gives these.
        having = (at for at, s in enumerate(sources(inner)) if statement.gives(s, name))
        measured |= {next(having, 0)}
    windowed = any(part.find(exp.Window) for part in shown)
    return _numbered(subject, joins, measured, columns) if measured and not windowed else None


def _is_safe(subject: Subject, joins: Joins, measured: set[int]) -> bool:
    """Whether each other source has at most one row for a measured one."""
    reached = measured | set(filter(joins.only_filters, range(len(joins.sources))))
    while rest := set(range(len(joins.sources))) - reached:
        keys: dict[int, list[Node]] = {}
        for link in joins.links:
            if link.start in reached and link.end in rest:
                keys.setdefault(link.end, []).extend(link.end_keys)
        single = {
            at
            for at in keys or rest
            if subject.is_unique(joins.sources[at], keys.get(at, []), *joins.filters(at))
        }
        if not single:
            return False
        reached |= single
    return True


def _finding(subject: Subject, select: Node, aggregate: Node, rows: _Numbered) -> Finding | None:
    what, tables = subject.statement.written(aggregate), " and ".join(dict.fromkeys(rows.names))
    if not rows.joined:
        return None
    if rows.safe:
        text = f"Each row of {tables} matches at most one row, so {what} takes it once."
        return Finding("repeated_rows", True, text, {"repeats": 0})
    # To count one row's own key is a way to count what it is joined to, unless its kind is asked.
    own_key = isinstance(aggregate, exp.Count) and any(valued(aggregate.this))
    own_key = own_key and not _named(subject, aggregate, list(map(_nouns, rows.names)))
    found = subject.probe.rows(_totals(select, aggregate, rows, own_key), select)
    if not found:
        return None
    joined, once, differing = (int(cell or 0) for cell in found[0][:3])
    counts = {"rows": once, "repeats": joined - once}
    if not differing:
        text = f"No repeat of the {counted(once, 'row')} of {tables} changes {what}."
        return Finding("repeated_rows", True, text, counts)
    grouped = bool(group_keys(select))  # A row that stands in two groups counts in each.
    text = (
        f"The join counts rows of {tables} several times: {what} takes {joined:,} values from "
        f"{counted(once, 'row')}{', counted group by group' * grouped}."
    )
    shown = ""
    if isinstance(aggregate, exp.Sum):
        total, fair = (f"{round(float(cell), 2):,.15g}" for cell in found[0][3:])
        once_only = f"each row once{' in its group' * grouped}"
        shown = f"They add up to {total}, and to {fair} with {once_only}."
    return Finding("repeated_rows", False, text, counts, _ADVICE, shown)


def _totals(select: Node, aggregate: Node, rows: _Numbered, own_key: bool) -> Node:
    """The values taken, the rows, the groups that repeats change, and the sum both ways."""
    value = aggregate.this if aggregate.find(exp.Column) else exp.Literal.number(1)
    tests = [fill("NOT :value IS NULL", value=value)]
    if isinstance(aggregate.parent, exp.Filter):
        tests.append(aggregate.parent.expression.this)
    if isinstance(aggregate, exp.Count):
        value = exp.Literal.number(1)
    keys = [exp.alias_(key, f"k{at}") for at, key in enumerate(group_keys(select))]
    parts = [*keys, *(exp.alias_(n, f"n{at}") for at, n in enumerate(rows.numbers))]
    taken = over_rows(rows.select, *parts, exp.alias_(value, "v")).where(*tests)
    names = [*(part.alias for part in parts), "v"]
    each = exp.select(*names, "count(*) AS n").from_(taken.subquery("taken")).group_by(*names)
    groups = exp.select(
        "sum(n) AS joined", "count(*) AS once", "sum(v * n) AS total", "sum(v) AS fair"
    )
    groups = groups.from_(each.subquery("each_row")).group_by(*(key.alias for key in keys))
    differing = f"count(CASE WHEN {_DIFFERS[type(aggregate)]} AND once > {own_key:d} THEN 1 END)"
    sums = exp.select("sum(joined)", "sum(once)", differing, "sum(total)", "sum(fair)")
    return sums.from_(groups.subquery("each_group"))

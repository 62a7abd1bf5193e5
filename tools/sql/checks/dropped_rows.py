"""An inner join that drops rows for want of a match.

Orders whose shipping method is missing from the table of methods are lost by accident. Customers
with no order are left out on purpose. So only the rows that refer to a key are counted, by running
the join as an outer one.
"""

from collections.abc import Iterator

from sqlglot import exp

from ....store.base.wording import counted
from ..selects.joins import Joins, Link
from ..selects.rewriting import Node, conjuncts, fill, over_rows
from ..selects.statement import aggregates
from ..spellings import singular, words_of
from .check import Finding
from .subject import Subject, column_names

_ADVICE = "If those rows belong in the answer, keep them with a LEFT JOIN."


def dropped_rows(subject: Subject) -> Iterator[Finding]:
    for joins in subject.joins:
        for link in joins.links:
            if not _is_inner(joins, link) or not _is_lookup(subject, joins, link):
                continue
            outer = _as_outer(joins, link)
            matched = fill("count(:key)", key=link.end_keys[0])
            present = fill("count(:key)", key=link.start_keys[0])
            query = over_rows(outer, fill("count(*)"), matched, present)
            if found := subject.counts(query, joins.select):
                yield _finding(subject, joins, link, outer, *found)


def _finding(
    subject: Subject, joins: Joins, link: Link, outer: Node, rows: int, matched: int, present: int
) -> Finding:
    lookup, lost = joins.name(link.end), rows - matched
    counts = {"rows": rows, "dropped": lost}
    if not lost:
        text = f"The join finds a match in {lookup} for each of {counted(rows, 'row')}."
        return Finding("dropped_rows", True, text, counts)
    key = f"{joins.name(link.start)}.{link.start_keys[0].name or 'key'}"
    lacks = [f"is not in {lookup}"] * (present > matched) + ["is empty"] * (rows > present)
    share = f"{lost / rows:.0%}" if 100 * lost >= rows else "under 1%"
    text = (
        f"The join with {lookup} drops {lost:,} of {counted(rows, 'row')} ({share}), whose {key} "
        f"{' or '.join(lacks)}."
    )
    if subject.changes((joins.select, outer)):
        return Finding("dropped_rows", False, text, counts, _ADVICE)
    return Finding("dropped_rows", True, f"{text} The result is the same with them.", counts)


def _is_inner(joins: Joins, link: Link) -> bool:
    """Whether a link drops rows, and no filter on the match would drop them anyway."""
    beyond = {step.end for step in joins.onward(link)}
    plain = all(c.side in ("", "LEFT") and c.method in ("", "NATURAL") for c in joins.clauses)
    back = sum(step.start == link.start and step.end in beyond for step in joins.links)
    filters = (test for test in _conditions(joins) if joins.owners(test) & beyond)
    return (
        plain
        and back == 1
        and not any(map(joins.only_filters, range(len(joins.sources))))
        and not (_is_optional(joins, link.start) or _is_optional(joins, link.end))
        and all(test.find(exp.Or, exp.Coalesce) for test in filters)
    )


def _is_optional(joins: Joins, at: int) -> bool:
    return at > 0 and bool(joins.clauses[at - 1].side)


def _conditions(joins: Joins) -> list[Node]:
    """Those of WHERE and of the inner joins, but for the links."""
    linking = {id(test) for link in joins.links for test in link.tests}
    written = [
        joins.select.args.get("where"),
        *(c.args.get("on") for c in joins.clauses if not c.side),
    ]
    return [test for whole in written for test in conjuncts(whole) if id(test) not in linking]


def _as_outer(joins: Joins, link: Link) -> Node:
    """The query with the link's end, and all beyond it, last and in LEFT JOINs.

    SQLite would run a RIGHT JOIN with no index.
    """
    onward = [step.end for step in joins.onward(link)]
    first, *order = [*(at for at in range(len(joins.sources)) if at not in onward), *onward]
    clauses, placed = [], {first}
    for at in order:
        back = [step for step in joins.links if step.end == at and step.start in placed]
        tests: list[Node] = [
            a.eq(b) for step in back for a, b in zip(step.start_keys, step.end_keys, strict=True)
        ]
        optional = _is_optional(joins, at)
        tests += conjuncts(joins.clauses[at - 1].args.get("on")) if optional else []
        side = "LEFT" if optional or at in onward else None
        clauses.append(
            exp.Join(this=joins.sources[at].copy(), side=side, on=exp.and_(*tests or [exp.true()]))
        )
        placed.add(at)
    outer = joins.select.copy()
    outer.set("from_", exp.From(this=joins.sources[first].copy()))
    outer.set("joins", clauses)
    outer.set("where", None)
    assert isinstance(outer, exp.Select)
    outer = outer.where(*_conditions(joins))
    # USING let a shared column go without its table.
    shared = {
        key.name.lower(): key for s in reversed(joins.links) if not s.tests for key in s.start_keys
    }
    for column in list(outer.find_all(exp.Column)):
        if not column.table and column.parent_select is outer and column.name.lower() in shared:
            column.replace(shared[column.name.lower()].copy())
    return outer


def _is_lookup(subject: Subject, joins: Joins, link: Link) -> bool:
    """Whether the start of a link refers to a key of a whole table at its end."""
    start, end = joins.sources[link.start], joins.sources[link.end]
    referring, table = subject.statement.table_of(start), subject.statement.table_of(end)
    if table is None or table is referring:  # In a hierarchy, the top has no match.
        return False
    if referring is not None:
        if _refers(subject, start, link.start_keys, end):
            return True
        if _refers(subject, end, link.end_keys, start):
            return False
    if not subject.is_unique(end, link.end_keys):
        return False
    if not subject.is_unique(start, link.start_keys):
        return True
    # One to one. The key's name may tell which of the two it belongs to, or else what is added up.
    named = set(map(singular, words_of(link.start_keys[0].name or "key").split()))
    totals = (node for node in aggregates(joins.select) if isinstance(node, exp.Sum | exp.Avg))
    measured = any(joins.owners(total) == {link.start} for total in totals)
    return measured or singular(words_of(end.name).split()[-1]) in named


def _refers(subject: Subject, start: Node, keys: tuple[Node, ...], end: Node) -> bool:
    table = subject.statement.table_of(start)
    return table is not None and any(
        key.table.lower().rpartition(".")[2] == end.name.lower()
        and set(map(str.lower, key.columns)) == column_names(keys)
        for key in subject.keys(table).foreign_keys
    )

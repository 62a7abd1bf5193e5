"""An inner join that drops rows for want of a match.

Orders whose shipping method is missing from the table of methods are lost by accident. Customers
with no order are left out on purpose. So only the rows that refer to a key are counted, by running
the join as an outer one.
"""

from collections.abc import Iterator

from sqlglot import exp

from ....store.base.wording import counted
from ..selects.joins import Joins, Link
from ..selects.rewriting import Node, conjuncts, edited, fill, over_rows
from ..spellings import singular, words_of
from .check import Finding
from .subject import Subject, column_names

_ADVICE = "If those rows belong in the answer, keep them with a LEFT JOIN."


def dropped_rows(subject: Subject) -> Iterator[Finding]:
    for joins in subject.joins:
        for link in joins.links:
            outer = _as_outer(joins, link)
            if outer is None or not _is_lookup(subject, joins, link):
                continue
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


def _as_outer(joins: Joins, link: Link) -> Node | None:
    """The query, keeping the rows with no match. None if it does so, or filters by the match."""
    at, onward = max(link.start, link.end), joins.onward(link)
    beyond = {step.end for step in onward}
    clause = joins.clauses[at - 1]
    if clause.side or joins.only_filters(at) or clause.method not in ("", "NATURAL"):
        return None
    linking = {id(test) for other in joins.links for test in other.tests}
    conditions = [joins.select.args.get("where"), *(c.args.get("on") for c in joins.clauses)]
    tests = (test for condition in conditions for test in conjuncts(condition))
    if any(id(t) not in linking and joins.owners(t) & beyond and _needs_match(t) for t in tests):
        return None
    if sum(step.start == link.start and step.end in beyond for step in joins.links) > 1:
        return None
    # A link that WHERE makes moves to its join. What hangs on the match must be outer too.
    moved = [s for s in onward if not joins.clauses[max(s.start, s.end) - 1].side]
    outer = edited(joins.select, *((test, exp.true()) for step in moved for test in step.tests))
    for step in moved:
        changed = outer.args["joins"][max(step.start, step.end) - 1]
        changed.set("kind", None)
        changed.set("side", "LEFT" if step.end > step.start else "RIGHT")
        for test in step.tests:
            changed.on(test.copy(), copy=False)
    return outer


def _needs_match(test: Node) -> bool:
    return not test.find(exp.Or, exp.Coalesce)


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
    # One to one, so only the key's name can tell which of the two it belongs to.
    named = set(map(singular, words_of(link.start_keys[0].name or "key").split()))
    return singular(words_of(end.name).split()[-1]) in named


def _refers(subject: Subject, start: Node, keys: tuple[Node, ...], end: Node) -> bool:
    table = subject.statement.table_of(start)
    return table is not None and any(
        key.table.lower().rpartition(".")[2] == end.name.lower()
        and set(map(str.lower, key.columns)) == column_names(keys)
        for key in subject.keys(table).foreign_keys
    )

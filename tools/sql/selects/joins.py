"""How the items of a FROM are joined: on which columns, and by which clause."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from .rewriting import Node, conjuncts
from .statement import Statement, sources


@dataclass(frozen=True, eq=False)
class Link:
    """The equalities between two items of a FROM, which are known by their positions in it."""

    start: int
    end: int
    start_keys: tuple[Node, ...]
    end_keys: tuple[Node, ...]
    tests: tuple[Node, ...]
    """As the query writes them; USING has none."""


class Joins:
    def __init__(self, statement: Statement, select: Node) -> None:
        self.statement, self.select, self.sources = statement, select, sources(select)
        self.clauses: list[exp.Join] = select.args.get("joins") or []
        """The one at `n` brings in the source at `n + 1`."""
        pairs: dict[tuple[int, int], list[tuple[Node, Node, Node | None]]] = {}
        for one, other, test in self._equalities():
            starts, ends = self.owners(one), self.owners(other)
            if len(starts) == len(ends) == 1 and starts != ends:
                pairs.setdefault((min(starts), min(ends)), []).append((one, other, test))
                pairs.setdefault((min(ends), min(starts)), []).append((other, one, test))
        self.links = [
            Link(
                *ends,
                tuple(one for one, _, _ in found),
                tuple(other for _, other, _ in found),
                tuple(test for _, _, test in found if test is not None),
            )
            for ends, found in pairs.items()
        ]
        """Each in both directions."""

    def owners(self, node: Node) -> set[int]:
        """The sources whose columns an expression uses."""
        found = set()
        for column in node.find_all(exp.Column):
            if column.parent_select is None:  # It stands for a name in USING.
                names = [source.alias_or_name for source in self.sources]
                found.add(names.index(column.table))
            else:
                giving = self.statement.source_of(column)
                found |= {at for at, source in enumerate(self.sources) if source is giving}
        return found

    def onward(self, link: Link) -> list[Link]:
        """A link, and those by which further sources are reached from its end."""
        steps, reached = [link], {link.start, link.end}
        for step in steps:
            for further in self.links:
                if further.start == step.end and further.end not in reached:
                    steps.append(further)
                    reached.add(further.end)
        return steps

    def filters(self, at: int) -> list[Node]:
        """The tests of one source alone that each of its rows in the join has passed."""
        own = self.clauses[at - 1] if at and self.clauses[at - 1].side in ("", "LEFT") else None
        tests = [*conjuncts(self.select.args.get("where")), *conjuncts(own and own.args.get("on"))]
        return [test for test in tests if self.owners(test) == {at} and not test.find(exp.Query)]

    def only_filters(self, at: int) -> bool:
        """Whether a source can only keep rows out, as that of a SEMI or an ANTI JOIN."""
        return at > 0 and self.clauses[at - 1].kind in ("SEMI", "ANTI")

    def name(self, at: int) -> str:
        source = self.sources[at]
        return source.name if isinstance(source, exp.Table) else source.alias or "a sub-query"

    def _equalities(self) -> Iterator[tuple[Node, Node, Node | None]]:
        written = [
            *(clause.args.get("on") for clause in self.clauses),
            self.select.args.get("where"),
        ]
        for test in (test for condition in written for test in conjuncts(condition)):
            if isinstance(test, exp.EQ) and not test.find(exp.Query):
                yield test.this, test.expression, test
        for at, clause in enumerate(self.clauses, 1):
            shared = [name.name for name in clause.args.get("using") or ()]
            if clause.method == "NATURAL":
                shared = self.statement.names_in(clause.this)
            for name in shared:
                ends = [self._column(source, name) for source in self.sources[: at + 1]]
                earlier = next(filter(None, ends[:-1]), None)
                if earlier is not None and ends[-1] is not None:
                    yield earlier, ends[-1], None

    def _column(self, source: Node, name: str) -> Node | None:
        own = [known for known in self.statement.names_in(source) if known.lower() == name.lower()]
        return qualified(source, own[0]) if own and source.alias_or_name else None


def qualified(source: Node, name: str) -> exp.Column:
    """A column of an item of FROM."""
    alias = source.args.get("alias")
    owner = (alias.this if alias else source.this).copy()
    return exp.Column(this=exp.to_identifier(name, quoted=True), table=owner)

"""A SELECT in plain words. They come from the SQL itself, so they cannot flatter it."""

from sqlglot import exp

from .rewriting import Node
from .statement import Statement, group_keys, sort_keys, sources, whole_number

_BETWEEN: dict[type[Node], str] = {
    exp.EQ: "is", exp.NEQ: "is not", exp.LT: "is below", exp.LTE: "is at most", exp.GT: "is above",
    exp.GTE: "is at least", exp.And: "and", exp.Or: "or", exp.Add: "plus", exp.Sub: "minus",
    exp.Mul: "times", exp.Div: "divided by", exp.Like: "is like", exp.Contains: "contains",
    exp.ILike: "is, case aside, like", exp.StartsWith: "starts with", exp.EndsWith: "ends with",
}  # fmt: skip
_BEFORE: dict[type[Node], str] = {
    exp.Sum: "the sum of", exp.Avg: "the mean of", exp.Min: "the minimum of",
    exp.Max: "the maximum of", exp.Median: "the median of", exp.Count: "the number of values of",
    exp.CountIf: "the number of rows where", exp.Abs: "the size of", exp.Year: "the year of",
    exp.Month: "the month of", exp.Length: "the length of", exp.Exists: "there is a row in",
    exp.Lower: "the lower case of", exp.Upper: "the upper case of",
}  # fmt: skip
_SETS: dict[type[Node], str] = {
    exp.Union: "the rows of {} together with those of {}",
    exp.Intersect: "the rows that {} and {} share",
    exp.Except: "the rows of {} that are not in {}",
}


def describe(statement: Statement) -> str:
    """What has no words of its own stays as SQL."""
    if statement.tree is None:
        return "Run the SQL."
    named = [f"Let {name} be: {_query(query)}." for name, query in statement.ctes.items()]
    main = _query(statement.tree)
    return " ".join([*named, f"{main[0].upper()}{main[1:]}."])


def _query(query: Node) -> str:
    if isinstance(query, exp.Subquery):
        return _query(query.this)
    if type(query) in _SETS:
        sides = (f"({_query(side)})" for side in (query.this, query.expression))
        return "; ".join([f"take {_SETS[type(query)].format(*sides)}", *_ranking(query)])
    if not isinstance(query, exp.Select):
        return query.sql("duckdb")
    steps = [f"take the rows of {_rows(query)}"] if sources(query) else []
    if query.args.get("group"):
        steps.append(f"group them by {_each(group_keys(query))}")
    for clause, what in (("having", "groups"), ("qualify", "rows")):
        if condition := query.args.get(clause):
            steps.append(f"keep the {what} where {_phrase(condition.this)}")
    once = ""
    if distinct := query.args.get("distinct"):
        each = distinct.args.get("on")
        once = f", once for each {_phrase(each)}" if each else ", without repeats"
    return "; ".join([*steps, *_ranking(query), f"show {_each(query.expressions)}{once}"])


def _rows(select: Node) -> str:
    text = _phrase(sources(select)[0])
    for join in select.args.get("joins") or ():
        text += f", joined with {_phrase(join.this)}"
        if condition := join.args.get("on"):
            text += f" so that {_phrase(condition)}"
        elif shared := join.args.get("using"):
            text += f" on {_each(shared)}"
        text += {"ANTI": " (keeping those with no match)"}.get(join.kind, "")
        text += " (keeping those with no match too)" if join.side else ""
    where = select.args.get("where")
    return text + (
        f"{',' * (len(sources(select)) > 1)} where {_phrase(where.this)}" if where else ""
    )


def _ranking(query: Node) -> list[str]:
    terms = query.args["order"].expressions if query.args.get("order") else []
    keys = [
        f"{_phrase(key)}, {'highest' if term.args.get('desc') else 'lowest'} first"
        for key, term in zip(sort_keys(query), terms, strict=False)
    ]
    steps = [f"sort by {', then by '.join(keys)}"] if keys else []
    if skipped := whole_number(query, "offset"):
        steps.append(f"skip {skipped}")
    if limit := query.args.get("limit"):
        count = whole_number(query, "limit")
        steps.append(f"keep the first {count}" if count else _phrase(limit).strip())
    return steps


def _each(nodes: list[Node]) -> str:
    *first, last = list(map(_phrase, nodes)) or ["nothing"]
    return f"{', '.join(first)} and {last}" if first else last


def _phrase(node: Node) -> str:
    this, kind = node.this, type(node)
    if node.args.get("negate"):
        positive = node.copy()
        positive.set("negate", None)
        return f"not ({_phrase(positive)})"
    if kind in _BETWEEN:
        return f"{_phrase(this)} {_BETWEEN[kind]} {_phrase(node.expression)}"
    match node:
        case exp.Alias():
            inner = node.parent_select is not node.root()
            return _phrase(this) + (f" (as {node.alias})" if inner else "")
        case exp.Count() if this is None or isinstance(this, exp.Star):
            return "the number of rows"
        case exp.Count() if isinstance(this, exp.Distinct):
            return f"the number of distinct values of {_each(this.expressions)}"
        case exp.Filter():
            return f"({_phrase(this)} where {_phrase(node.expression.this)})"
        case exp.Star() if not any(node.args.values()):
            return "every column"
        case exp.Column() if not node.is_star:
            return f"{node.table}.{node.name}" if node.table else node.name
        case exp.Table() if node.name and not node.args.get("pivots"):
            return node.name + (f" (as {node.alias})" if node.alias else "")
        case exp.Literal() if node.is_string:
            return f'"{node.name}"'
        case exp.Cast() if this.is_string:
            return str(this.name)
        case exp.Cast():
            return f"{_phrase(this)} read as {node.to.sql('duckdb').lower()}"
        case exp.CurrentDate():
            return "today"
        case exp.Paren():
            return f"({_phrase(this)})"
        case exp.Query():
            return f"({_query(node)})" + (f" (as {node.alias})" if node.alias else "")
        case exp.Is() if isinstance(node.expression, exp.Null):
            return f"{_phrase(this)} is missing"
        case exp.Not():
            return f"not ({_phrase(this.unnest())})"
        case exp.In() if values := node.expressions or [node.args.get("query")] * (
            "query" in node.args
        ):
            return f"{_phrase(this)} is one of {', '.join(map(_phrase, values))}"
        case exp.Between():
            low, high = (_phrase(node.args[end]) for end in ("low", "high"))
            return f"{_phrase(this)} is from {low} to {high}"
        case exp.Round() if places := node.args.get("decimals"):
            return f"({_phrase(this)}) rounded to {_phrase(places)} places"
    if kind in _BEFORE and not node.expressions:
        return (
            f"{_BEFORE[kind]} {f'({_phrase(this)})' if type(this) in _BETWEEN else _phrase(this)}"
        )
    return node.sql("duckdb")

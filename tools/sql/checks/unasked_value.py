"""A number or a text in an LLM's filter that neither the question nor the notes gave."""

import math
import re
from collections.abc import Iterator

from sqlglot import exp

from ....store.base.wording import counted, listed
from ....store.files.database import quote_name
from ....store.tables.formats.grids.total_labels import Sign, sign_of
from ..literals import as_number, spelled
from ..selects.rewriting import Node, conjuncts, count_where, fill
from ..spellings import normalize_value, singular
from .check import Finding
from .spellings import TextTest, text_tests
from .subject import Subject

_TESTS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.In)
_ADVICE = "Drop that condition, or use the number that was given, unless the question implies it."
_NUMERAL = re.compile(r"\d[\d,.]*\d|\d")
_SPAN = re.compile(r"[+-]?(\d+(?:\.\d+)?)(?: (?:second|minute|hour|day|week|month|year)s?)?", re.I)
_COUNTING = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS: dict[str, float] = {
    **{word: value for value, word in enumerate(_COUNTING.split())},
    **{word: value for value, word in enumerate(_ORDINALS.split(), 1)},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    "twice": 2, "double": 2, "both": 2, "pair": 2, "triple": 3, "decade": 10, "dozen": 12,
    "noon": 12, "fortnight": 14, "half": 0.5, "majority": 0.5, "quarter": 0.25,
}  # fmt: skip
_UNITS: dict[str, tuple[float, ...]] = {
    r"%|percent|per cent|half|majority": (0.01, 100),
    r"hundred|century|met(er|re)|\dm\b|\bm\b|cents?\b|[$€£]": (100, 0.01),
    r"\dk\b|thousand|\bk[mg]\b|kilo|second": (1e3, 1e-3),
    r"\dm\b|million": (1e6,), r"\dbn?\b|billion": (1e9,),
    r"minute": (60, 6e4, 1 / 60), r"hour": (60, 3600, 1 / 24), r"day": (24, 86400), r"week": (7,),
    r"month": (30, 31, 1 / 12), r"quarter": (3, 90), r"year": (12, 52, 365, 365.25),
}  # fmt: skip
"""By what a number may be multiplied, where the words name its unit."""
_CONVERSIONS = {7, 10, 12, 24, 60, 100, 365, 365.25, 1000, 3600, 86400}
_LONGEST_CODE, _MOST_SHOWN, _MOST_RIVALS = 3, 5, 2000
_NAME = r"\b[A-Z]\w+(?: [A-Z]\w+)+"
_FILLERS = {"th", "and", "for", "with", "from"}


def unasked_value(subject: Subject) -> Iterator[Finding]:
    if (words := subject.words) is None:
        return
    numbers = [
        (t, select, n) for t, select in subject.tests(*_TESTS) for n in _compared(subject, t)
    ]
    texts = [t for t in text_tests(subject.statement) if not _is_part_of_date(t)]
    if subject.result.request is not None:
        # What the compiler adds to a typed request, such as "9 kg" for 9, is not the LLM's.
        own = subject.result.constants
        numbers = [found for found in numbers if found[2] in map(as_number, own)]
        texts = [t for t in texts if normalize_value(t.text) in map(normalize_value, own)]
    given = {0, *_numbers(words)}
    unasked: dict[int, tuple[Node, Node, list[float]]] = {}
    for test, select, number in numbers:
        if not _is_given(subject, test, number, given):
            unasked.setdefault(id(test), (test, select, []))[2].append(number)
    failures = [failure for each in unasked.values() for failure in _of_numbers(subject, *each)]
    unsaid: dict[str, dict[str, None]] = {}
    for found in (t for t in texts if not (_is_said(t, words) or _is_paraphrased(t, subject))):
        unsaid.setdefault(found.place.field.name, {})[repr(found.text)] = None
    if unsaid:
        each = (
            f"{listed(own, len(own), _MOST_SHOWN)} for {name!r}" for name, own in unsaid.items()
        )
        text = f"The query has {' and '.join(each)}, which the question does not say."
        # Words have too many other forms for a second try to be worth its cost.
        failures.append(Finding("unasked_value", False, text, {}))
    yield from failures
    if not failures and (seen := len(numbers) + len(texts)):
        text = f"The result rests on no value that was not given, of {seen:,} in its filters."
        yield Finding("unasked_value", True, text, {"values": seen})


def _compared(subject: Subject, test: Node) -> Iterator[float]:
    """The numbers in a test of cells. A row's place in a ranking is like a LIMIT, and no filter."""
    statement = subject.statement
    columns = [c for c in test.find_all(exp.Column) if c.parent_select is test.parent_select]
    meant = [test.this, *map(statement.expanded, columns)]
    ranking = exp.Rank | exp.DenseRank | exp.RowNumber | exp.Ntile
    if any(isinstance(n.this, ranking) or statement.is_row_number(n) for n in meant):
        return
    for node in test.walk(prune=lambda n: n is not test and not _carries_number(n)):
        if isinstance(node, exp.Literal) and (found := _SPAN.fullmatch(node.name)):
            number = float(found[1])
            scaling = isinstance(node.parent, exp.Mul | exp.Div) and number in _CONVERSIONS
            # 1 is a flag, a step to the next day, or "several" beside a count.
            bounding = node.parent is test and not isinstance(test, exp.EQ | exp.NEQ | exp.In)
            plain = number == 1 and not (bounding and statement.place(test.this))
            if number and not (scaling or plain):
                yield number


def _carries_number(node: Node) -> bool:
    """The 2 of `round(x, 2)` is not compared with anything, but the 90 of `today - 90` is."""
    dated = isinstance(node, exp.Func) and node.name.lower() in ("date", "datetime", "julianday")
    passing = exp.Paren | exp.Neg | exp.Cast | exp.Interval | exp.Add | exp.Sub | exp.Mul | exp.Div
    return dated or isinstance(node, passing)


def _numbers(words: str) -> set[float]:
    """Every number that some words may stand for."""
    words = words.lower()
    found = {float(_WORDS[word]) for word in re.findall(r"[a-z]+", words) if word in _WORDS}
    for tens, ones in re.findall(r"\b([a-z]+ty)[ -]([a-z]+)", words):
        found.add(_WORDS.get(tens, 0) + _WORDS.get(ones, 0))
    for numeral in _NUMERAL.findall(re.sub(r"(?<=\d) (?=\d{3}\b)", ",", words) + " " + words):
        ways = [numeral.replace(",", ""), numeral.replace(".", "").replace(",", ".")]
        for way in [*ways, *re.split("[,.]", numeral)]:
            found |= {float(way)} if re.fullmatch(r"\d+(\.\d+)?", way) else set()
    found |= {float(f"0{part}") for part in re.findall(r"(?<!\d)\.\d+", words)}
    for large, small in re.findall(r"(\d+):(\d\d)", words):
        found |= {scale * (60 * int(large) + int(small)) for scale in (1, 60, 1000)}
    for decade in map(int, re.findall(r"\b(\d{1,3}0)'?s\b", words)):
        found |= {century + decade + step for century in (0, 1900) for step in (0, 9, 10)}
    found |= {int(hour) + 12 for hour in re.findall(r"\b(\d\d?) ?pm\b", words)}
    scales = [scale for unit, own in _UNITS.items() if re.search(unit, words) for scale in own]
    return found | {number * scale for number in {1, *found} for scale in scales}


def _is_among(number: float, given: set[float]) -> bool:
    return any(math.isclose(number, other) for other in given)


def _is_given(subject: Subject, test: Node, number: float, given: set[float]) -> bool:
    # "More than 2" is `>= 3`, and "in 2020" may end with `< 2021`.
    step = isinstance(test, exp.LTE | exp.GT) - isinstance(test, exp.GTE | exp.LT)
    if _is_among(number, given) or _is_among(number + step, given):
        return True
    # A month or a weekday is given by its name, and this year by the date.
    cell = subject.statement.expanded(test.this)
    calendar = re.search(r"month|week|quarter|dow|%m|%w", cell.sql().lower()) and number <= 12
    return (
        bool(calendar) or abs(number - subject.today.year) <= 1 or _is_code(subject, test, number)
    )


def _is_code(subject: Subject, test: Node, number: float) -> bool:
    """Whether it is the key of a row that the user named, as 4 may stand for a status."""
    place = subject.statement.place(test.this)
    if place is None or not isinstance(test, exp.EQ | exp.NEQ | exp.In):
        return False
    keys, name = subject.keys(place.table), (place.field.name,)
    owners = [
        (exp.to_table(".".join(map(quote_name, key.table.split(".")))), key.references)
        for key in keys.foreign_keys
        if key.columns == name and key.references
    ]
    owners += [(subject.statement.named(place.table), name)] * (keys.primary_key == name)
    for table, (key, *_) in owners:
        query = exp.select("*").from_(table).where(exp.column(key, quoted=True).eq(int(number)))
        cells = (cell for row in subject.probe.rows(query.limit(1)) or () for cell in row)
        names = (cell for cell in cells if isinstance(cell, str) and len(cell.strip()) > 1)
        if any(re.search(rf"\b{re.escape(n)}(e?s)?\b", subject.words or "", re.I) for n in names):
            return True
    return False


def _of_numbers(
    subject: Subject, test: Node, select: Node, numbers: list[float]
) -> Iterator[Finding]:
    query = subject.rows_but_for(test, select, fill("count(*)"), count_where(test))
    found = None if test.find(exp.AggFunc) else subject.counts(query, select)
    filters = any(part is test for part in conjuncts(select.args.get("where")))
    if filters and found and found[0] == found[1]:
        return
    shown = listed(map(spelled, numbers), len(numbers), _MOST_SHOWN)
    said = (
        f"The query has {shown} in {subject.statement.written(test)}, which neither the "
        "question nor the notes gave."
    )
    if found:
        said += f" That holds for {found[1]:,} of {counted(found[0], 'row')}."
    counts = dict(zip(("rows", "kept"), found or (), strict=False))
    yield Finding("unasked_value", False, said, counts, _ADVICE)


def _is_part_of_date(test: TextTest) -> bool:
    """The '09' of `strftime('%m', day) = '09'` is among the numbers. '2024-05' may be "May"."""
    dated = test.alone.find(exp.TimeToStr) is not None
    return bool(re.match(r"\d{4}-\d\d\b", test.text)) or (dated and test.text.isdigit())


def _is_said(test: TextTest, words: str) -> bool:
    """A short code, such as F, or a yes or a no, is the table's own word for what the user said."""
    if normalize_value(test.text) in ("yes", "no", "true", "false"):
        return True
    said, (table, field) = normalize_value(words), test.place
    parts = re.findall(r"[^\W_]+", test.text)
    if all(normalize_value(singular(part.lower())) in said for part in parts):
        return True
    is_code = test.text.isupper() or len(table.sample.values(field)) <= 2
    return is_code and len(test.text) <= _LONGEST_CODE


def _is_paraphrased(test: TextTest, subject: Subject) -> bool:
    """Whether it is the column's own label for what the user said, as "French fries" for "fries".

    At least half of its words are said, and all its numbers; no other value comes as close; and
    the user did not give another name, as "Mill City" is beside "Mill Town".
    """
    if sign_of(test.text)[0] >= Sign.WORD:  # A total narrows nothing down.
        return True
    words, own = subject.words or "", _stems(test.text)
    said, values = _stems(words), test.place.table.sample.values(test.place.field)["value"]
    names = (_stems(name) for name in re.findall(_NAME, words))
    if (
        len(values) > _MOST_RIVALS
        or 2 * len(own & said) < max(1, len(own))
        or any(stem.isdigit() for stem in own - said)
        or any(name & own and name - own for name in names)
    ):
        return False
    used = set(map(normalize_value, (test.text, *subject.result.constants)))
    rivals = (_stems(value) for value in values if normalize_value(value) not in used)
    closeness = len(own & said), -len(own)
    return all((len(rival & said), -len(rival)) < closeness for rival in rivals)


def _stems(text: str) -> set[str]:
    found = re.findall(r"\d+|[^\W\d_]{3,}", text.lower())
    return {word if word.isdigit() else singular(word)[:5] for word in found} - _FILLERS

"""Column names: making them unique, and finding one as the user spelled it."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice

from ..base.errors import InputError, did_you_mean
from ..base.events import Notice
from ..base.wording import listed, quoted
from ..files.limits import check_columns

_MOST_NOTICES = 20


def unique_names(
    header: Sequence[str], table: str, listener: Callable[[Notice], None]
) -> list[str]:
    """Call an unnamed column `column_3` by its position, and a second `a` `a_2`."""
    check_columns(table, len(header))
    taken = set(header)
    copies: dict[str, int] = {}
    names, renamed = [], defaultdict(list)
    for position, written in enumerate(header, 1):
        name = base = written or f"column_{position}"
        if base in copies or (not written and base in taken):
            while name in taken:
                copies[base] = copies.get(base, 1) + 1
                name = f"{base}_{copies[base]}"
            renamed[base].append(f"column {position} is called {quoted(name)}")
        copies.setdefault(base, 1)
        taken.add(name)
        names.append(name)
    for base, own in islice(renamed.items(), _MOST_NOTICES):
        text = f"{table} repeats the column name {quoted(base)}: {listed(own, len(own))}."
        listener(Notice(text, "warning", table, column=base, cause="repeated name"))
    return names


def normalize_name(text: str) -> str:
    """A name up to letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def spellings(name: str, columns: Sequence[str]) -> list[str]:
    """The column of this name, or else those that equal it up to case and spacing."""
    if name in columns:
        return [name]
    wanted = normalize_name(name)
    return [column for column in columns if normalize_name(column) == wanted]


def find_column(name: str, columns: Sequence[str], table: str) -> str:
    """The column of this name, or the only one that equals it up to case and spacing."""
    matches = spellings(name, columns)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(
            f"{quoted(name)} could be {' or '.join(map(quoted, matches))} in {table}. "
            "Use the exact spelling.",
            file=table,
            column=name,
        )
    hint = did_you_mean(name, columns)
    hint = hint or f" Its columns are {listed(map(quoted, columns), len(columns), 20)}."
    raise InputError(f"{table} has no column {quoted(name)}.{hint}", file=table, column=name)

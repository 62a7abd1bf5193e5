"""What people call a row of totals, in many languages, and how much each name proves."""

import re
from collections.abc import Sequence
from enum import IntEnum

_SURE = (
    r"(?:grand|sub|sous|sotto|eind)[ -]?tota+le?s?|totale? (?:g[eé]n[eé]rale?|geral|complessivo)"
    r"|(?:gesamt|zwischen|end|teil)(?:summe|ergebnis)|insgesamt|(?:genel|ara) toplam|общий итог"
    r"|итого|[合总總総小][计計]|[합총소]계"
)
_TOTAL = (
    rf"{_SURE}|total(?:s|es?|i|t)?|totaal|totaux|sum(?:a|ma|me)?|som(?:a|me)|gesamt|ergebnis|razem"
    r"|ogółem|celkem|spolu|összesen|yhteensä|i alt|ukupno|skupaj|toplam|jumlah|tổng(?: cộng)?"
    r"|σύνολο|всего|итог|разом|всього|المجموع|الإجمالي|סה.כ|कुल|รวม|[计計계]|汇总|集計"
)
_ALL = "all|overall|both|combined|national|nationwide|ensemble|alle|tous|todos|tutti"
MEAN = "average|avg|mean|durchschnitt|mittelwert|moyenne|promedio|平均"
_STATISTIC = rf"{MEAN}|median|min(?:imum)?|max(?:imum)?|count|st\.?d\.? ?(?:dev|ev)?"


class Sign(IntEnum):
    """Why a row is suspected, from the weakest reason up."""

    PLACE = 0
    """It is the first or the last and outweighs its neighbours, or it is among the last."""
    STATISTIC = 1
    HINT = 2
    """`All shops`, no label at all, or indented rows under it."""
    PHRASE = 3
    """`North total`, but also `Total Recall`."""
    WORD = 4
    """`Total`, which is also a company."""
    SURE = 5


_PATTERNS = [
    (Sign.SURE, "{}", rf"^\W*({_SURE})\W*$"),
    (Sign.WORD, "{}", rf"^\W*({_TOTAL})\W*$"),
    (Sign.PHRASE, "* {}", rf"^.{{1,60}}?(?:\b|[^\x00-\x7f])({_TOTAL})\W*$"),
    (Sign.PHRASE, "{} *", rf"^\W*({_TOTAL})\b.{{0,80}}$"),
    (Sign.HINT, "{} *", rf"^\W*({_ALL})\b.{{0,40}}$"),
    (Sign.STATISTIC, "{}", rf"^\W*({_STATISTIC})\W*$"),
]
_COMPILED = [(sign, key, re.compile(pattern, re.IGNORECASE)) for sign, key, pattern in _PATTERNS]
LABELLED = "(?i)" + "|".join(pattern for _, _, pattern in _PATTERNS[1:-1])
STATISTIC = "(?i)" + _PATTERNS[-1][2]


def is_total(row: Sequence[str | None]) -> bool:
    """Whether one of a row's first labels calls it a total."""
    labels = [cell for cell in row if cell][:2]
    return any(sign_of(label)[0] >= Sign.PHRASE for label in labels if len(label) < 100)


def sign_of(label: str) -> tuple[Sign, str]:
    """With a key, which is the same for `North total` and `South total`."""
    for sign, key, pattern in _COMPILED:
        if found := pattern.match(label):
            return sign, key.format(found[1].lower())
    return Sign.PLACE, ""

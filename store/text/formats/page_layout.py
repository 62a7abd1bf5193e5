"""Words placed on a page, put in reading order: columns one after another, and tables by row."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from .content import table_text

# In heights of the text: a wider gap parts two cells, and two paragraphs.
_CELL_GAP = 0.8
_PARAGRAPH_GAP = 0.6
_MARKER = re.compile(r"\W|\(?\w{1,3}[.)]|\d+(?:\.\d+)*\.")


class Box(NamedTuple):
    """Text, or a rule, at its place. `top` and `bottom` grow down the page."""

    left: float
    right: float
    top: float
    bottom: float
    text: str = ""
    drawn: int = 0
    """Grows in the order in which the page draws its text."""

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2


Line = list[Box]


def page_text(words: list[Box], rules: list[Box]) -> str:
    """`words` are in the order of drawing, and `rules` are the page's horizontal lines."""
    flows = _flows(sorted(_phrases(words), key=lambda box: box.middle), rules)
    text = "\n".join("".join(_blocks(_lines(flow), rules)).rstrip() for flow in flows if flow)
    return re.sub(r"\n{3,}", "\n\n", text)


def _phrases(words: list[Box]) -> list[Box]:
    """Words that follow each other closely on a line, as one box."""
    phrases: list[Box] = []
    for word in words:
        last = phrases[-1] if phrases else None
        if last and _level(last, word) and _gap(last, word) < _CELL_GAP * last.height:
            phrases[-1] = _joined(last, word)
        else:
            phrases.append(word)
    return phrases


def _flows(boxes: list[Box], rules: list[Box]) -> Iterator[list[Box]]:
    """Boxes from the top down, parted wherever prose stands in columns."""
    edges = Counter(round(box.left) for box in boxes if _is_prose([box]))
    for edge in sorted(edge - 2 for edge, count in edges.items() if count > 1):
        start = 0
        for crosses, group in groupby(boxes, lambda box: box.left < edge < box.right):  # noqa: B023
            run = list(group)
            left, right = [b for b in run if b.left < edge], [b for b in run if b.left >= edge]
            if not crosses and _are_columns(left, right, rules):
                for part in boxes[:start], left, right, boxes[start + len(run) :]:
                    yield from _flows(part, rules)
                return
            start += len(run)
    yield boxes


def _are_columns(left: list[Box], right: list[Box], rules: list[Box]) -> bool:
    """Unlike a table's columns, they are drawn one after the other, or their sentences run on."""
    if min(len(left), len(right)) < 2 or not (_is_prose(left) and _is_prose(right)):
        return False
    top, bottom = max(left[0].top, right[0].top), min(left[-1].bottom, right[-1].bottom)
    beside = [(box.drawn, box in right) for box in left + right if top < box.middle < bottom]
    turns = sum(a != b for (_, a), (_, b) in pairwise(sorted(beside)))
    if turns <= 1 + len(beside) // 20:
        return bool(beside)
    ruled = any(top < rule.top < bottom for rule in rules)
    run_on = (3 * sum(b.text[0].islower() for b in side) > len(side) for side in (left, right))
    return not ruled and all(run_on)


def _is_prose(boxes: list[Box]) -> bool:
    return median(box.right - box.left - 8 * box.height for box in boxes) > 0


def _lines(boxes: list[Box]) -> list[Line]:
    lines: list[Line] = []
    for box in boxes:
        if lines and _level(lines[-1][0], box):
            lines[-1].append(box)
        else:
            lines.append([box])
    lines = [_phrases(sorted(line)) for line in lines]
    # The bullet or number of a list is no cell.
    return [
        [_joined(*line)] if len(line) == 2 and _MARKER.fullmatch(line[0].text) else line
        for line in lines
    ]


def _blocks(lines: list[Line], rules: list[Box]) -> Iterator[str]:
    at = 0
    while at < len(lines):
        table = _table_from(lines, at, rules)
        if table:
            yield f"\n{table_text(_rows(table, rules))}\n\n"
        else:
            yield " ".join(box.text for box in lines[at]) + "\n"
            here, below = lines[at][0], lines[min(at + 1, len(lines) - 1)][0]
            yield "\n" * (below.top - here.bottom > _PARAGRAPH_GAP * here.height)
        at += len(table) or 1


def _table_from(lines: list[Line], start: int, rules: list[Box]) -> list[Line]:
    """The lines from here on that keep to the same columns, if at least two have several cells."""
    if len(lines[start]) < 2:
        return []
    table, columns = [lines[start]], _columns([lines[start]])
    for line in lines[start + 1 :]:
        fitting = sum(len(_under(box, columns)) == 1 for box in line)
        if 2 * fitting < len(line) or line[0].top - table[-1][0].bottom > 3 * line[0].height:
            break
        table.append(line)
        columns = _columns([columns, line])
    # A last line of one cell belongs to the table only if a rule closes in on it from below.
    while len(table[-1]) < 2 and table[-1][0].left < columns[0].right:
        last = table[-1][0]
        if any(0 < rule.top - last.middle < 1.5 * last.height for rule in rules):
            break
        table.pop()
    return table if sum(len(line) > 1 for line in table) > 1 else []


def _columns(lines: list[Line]) -> Line:
    """The stretches across the page that hold text. A cell that spans two does not join them."""
    columns: Line = []
    for box in (box for line in sorted(lines, key=len, reverse=True) for box in line):
        match _under(box, columns):
            case []:
                columns.append(box)
            case [at]:
                columns[at] = _joined(columns[at], box)._replace(text="")
    return sorted(columns)


def _under(box: Box, columns: Line) -> list[int]:
    return [at for at, one in enumerate(columns) if one.left <= box.right and box.left <= one.right]


def _rows(table: list[Line], rules: list[Box]) -> Iterator[list[str]]:
    """Lines between the same rules are one row if their text runs on, or few cells wrap."""
    columns = _columns(table)
    left, right = columns[0].left, columns[-1].right
    edges = sorted(rule.top for rule in rules if rule.left < right and rule.right > left)
    bands = [
        list(band) for _, band in groupby(table, lambda line: bisect_right(edges, line[0].middle))
    ]
    for band in bands:
        used = Counter(_under(box, columns)[0] for line in band for box in line)
        runs_on = all(box.text[0].islower() for line in band[1:] for box in line)
        wraps = len(bands) > 2 and (runs_on or 3 * list(used.values()).count(1) >= len(used))
        for lines in [band] if wraps else [[line] for line in band]:
            cells = [""] * len(columns)
            for box in (box for line in lines for box in line):
                cells[_under(box, columns)[0]] += " " + box.text
            yield cells


def _level(first: Box, second: Box) -> bool:
    return abs(first.middle - second.middle) < max(first.height, second.height) / 2


def _gap(first: Box, second: Box) -> float:
    return max(second.left - first.right, first.left - second.right)


def _joined(first: Box, second: Box) -> Box:
    left, right = min(first.left, second.left), max(first.right, second.right)
    return first._replace(left=left, right=right, text=f"{first.text} {second.text}")

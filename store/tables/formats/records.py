"""Delimited text as records, which polars parses, and the separator to give it."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np
import polars as pl

from ...base.errors import InputError
from ...files.limits import MAX_CELL_CHARACTERS, check_columns
from ...files.stream import TextFile
from .grids.grid import SAMPLE_ROWS, Records
from .grids.titles import header_row, mostly_numbers, without_comments

# In order of preference: a comma turns up inside values far more often than a tab does.
SEPARATORS = ("\t", ";", ",", "|")
ONE_COLUMN = "\x1f"
_MAX_BLOCK_CELLS = 40_000_000
_BREAK, _QUOTE = b'\n"'
_INSIDE = '(?:[^"]++|"")*+'
_CLOSED_ON_ITS_LINE = re.compile(r' *"(?:[^"\n]++|"")*+"|(?! *")')


def parse(text: str, separator: str, file: TextFile, line: int) -> tuple[Records, str]:
    """The records of whole lines from `line` on, and the rest: one whose quote is still open."""
    text, rest = _standard_quotes(text, separator, file, line)
    data = text.encode()
    codes = np.frombuffer(data, np.uint8)
    breaks = np.flatnonzero(codes == _BREAK)
    ends = np.flatnonzero((codes == _BREAK) | (codes == ord(separator)))
    quoted = '"' in text
    if quoted:
        ends = ends[np.searchsorted(np.flatnonzero(codes == _QUOTE), ends) % 2 == 0]
    last_cells = np.flatnonzero(codes[ends] == _BREAK)
    widths, end = np.diff(last_cells, prepend=-1), len(breaks)
    last_lines = np.searchsorted(breaks, ends[last_cells]) if quoted else np.arange(end)
    starts = np.append(0, last_lines + 1)[:-1]
    width = int(widths.max(initial=1))
    check_columns(file.name, width)
    # Short records are padded, so a block could grow far beyond its size in the file.
    if width * len(widths) > _MAX_BLOCK_CELLS:
        at = line + int(starts[widths.argmax()])
        raise file.error(f"{width:,} cells, far more than in other rows. Check the separator.", at)
    # polars takes the number of columns from the first line.
    padded = f"{separator * width}\n".encode() + data
    cells = pl.read_csv(padded, has_header=False, separator=separator, infer_schema=False)
    cells = cells[1:, :width]
    # Any byte that is not printable ASCII may belong to a space.
    edges = np.concatenate([codes[ends - 1], codes[ends[:-1] + 1], codes[:1]])
    spaced = (
        ((edges <= ord(" ")) | (edges > ord("~"))) & (edges != _BREAK) & (edges != ord(separator))
    )
    if quoted or spaced.any():
        cells = cells.select(pl.all().str.strip_chars().replace("", None))
    return Records(cells, widths, np.diff(starts, append=end), starts + line), rest


def _standard_quotes(text: str, separator: str, file: TextFile, line: int) -> tuple[str, str]:
    r"""Requote as RFC 4180 the cells that parsers refuse or alter: ` "a" `, `"a" b`, `"a\"b"`."""
    if '"' not in text:
        return text, ""
    ends = re.escape(separator) + r"\n"
    standard = re.compile(rf'(?:[^"]++|(?<![^{ends}])"{_INSIDE}"(?=[{ends}]))*+')
    closed = rf'" *(?=[{ends}])'
    loose = re.compile(rf' *"({_INSIDE}){closed}| *"((?:[^"\\]++|\\.)*+){closed}|[^{ends}]*')
    parts: list[str] = []
    done = 0
    while (quote := _match(standard, text, done).end()) < len(text):
        start = max(text.rfind(separator, done, quote), text.rfind("\n", done, quote)) + 1
        cell = _match(loose, text, start)
        if cell.lastindex is None and not _CLOSED_ON_ITS_LINE.match(text, start):
            if not re.fullmatch(_INSIDE, text[quote + 1 :]):
                raise unclosed_quote(file, line + text.count("\n", 0, quote))
            whole = "".join(parts) + text[done:start]
            cut = _match(re.compile(r'(?:(?:[^"\n]++|"[^"]*+")*+\n)*+'), whole, 0).end()
            return whole[:cut], whole[cut:] + text[start:]
        inside = cell[1]
        if inside is None:
            value = cell[0] if cell[2] is None else re.sub(r'\\(["\\])', r"\1", cell[2])
            inside = value.replace('"', '""')
        parts.append(f'{text[done:start]}"{inside}"')
        done = cell.end()
    return "".join(parts) + text[done:], ""


def _match(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str]:
    found = pattern.match(text, at)
    assert found is not None, "Each pattern matches the empty text."
    return found


def unclosed_quote(file: TextFile, line: int) -> InputError:
    return file.error(
        f"a quote opens a cell and is not closed within the limit of {MAX_CELL_CHARACTERS:,} "
        'characters a cell. Close it or remove it; a quote inside a quoted cell is written "".',
        line,
    )


def find_separator(head: str, file: TextFile) -> str:
    """The separator under which most of the first lines have the same number of cells."""
    scores = {mark: _score(head, mark, file) for mark in SEPARATORS if mark in head}
    best = max(scores.values(), default=0)
    if not best:
        return ONE_COLUMN
    tied = [separator for separator, score in scores.items() if score == best]
    # The comma in `price, eur;size` precedes a space; the semicolon in `a,b,c;d` is outnumbered.
    first = next(line for line in head.split("\n") if tied[0] in line)
    return max(tied, key=lambda mark: first.count(mark) - first.count(mark + " "))


def _score(head: str, separator: str, file: TextFile) -> float:
    rows = [line.split(separator) for line in head.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]]
    if '"' in head:
        with suppress(InputError):
            rows = parse(head, separator, file, 1)[0].rows()
    trimmed = [[cell.strip() for cell in row] for row in rows]
    rows = [list(row) for row in without_comments(trimmed) if any(row)]
    if not rows:
        return 1
    index = header_row(rows)
    header, body = rows[index], rows[index + 1 :]
    if len(header) == 1:
        return 0
    # Under a one-cell first line, a few commas or the halves of 1,5 do not make a table.
    if index and len(rows[0]) == 1:
        fitting = max(Counter(len(row) for row in body if len(row) > 1).values(), default=0)
        if fitting <= 0.7 * len(body) or (mostly_numbers(header) and len(header) == 2):
            return 0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    agreeing = max(widths.values()) / len(rows)
    return agreeing if len(header) in (len(row) for row in body) or not body else agreeing / 2

"""One table of a sheet or a CSV, a block at a time.

its area → less footnotes, empty rows and repeated headers → sections carried down → less totals
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from ....base.arrays import Bools, Ints
from ....base.errors import InputError
from ....base.events import Listener, Notice
from ....base.wording import listed, option_name, quoted
from ...names import unique_names
from ...options import ENDLESS, Area, ReadOptions
from ..reader import Block, Reader
from .areas import NAMED_NOTE, NEXT_PAGE, REACH, TablePlace, find_tables, footer_rows, table_end
from .grid import Looks, Records, Row, as_note, cell_at, filled, filled_counts, is_caption, kind
from .odd_rows import OddRows
from .outline import SECTION_NAMES, Outline
from .titles import looks_like_data, without_comments
from .totals import TotalRows

_ROW_LABELS = "label"
"""The name for the empty corner of a header of several rows."""


class GridReader(Reader):
    """A subclass gives the cells, and checks the rows as its format needs."""

    def __init__(
        self,
        name: str,
        head: Records,
        whole: bool,
        looks: Looks,
        options: ReadOptions,
        listener: Listener,
        number: int | None = None,
    ) -> None:
        """`head` is the first rows, or the `whole`. `number` picks a table, from 0."""
        self._name, self._head, self._whole, self._looks = name, head, whole, looks
        self._options, self._listener = options, listener
        places = find_tables(head, whole, looks, options)
        if not places:
            where = f" in {options.range}" if options.range else ""
            text = f"{name} is empty{where}. It needs a header and at least one row."
            raise InputError(text, file=name)
        self.tables = len(places)
        self._place = places[self._choose(places) if number is None else number]
        self._header = header = self._place.header
        self._positions = self._find_columns()
        names = dict(enumerate(header.names, header.left))
        if len(header.written) > 1 and header.kinds.get(header.left) != "number":
            names[header.left] = names[header.left] or _ROW_LABELS
        # A name that is merged over several columns is not written twice.
        written = [cell for row in header.written for cell in row]
        self._names = unique_names(
            [names.get(at, "") for at in self._positions],
            name,
            lambda said: listener(
                said if written.count(said.column or "") > 1 else replace(said, level="note")
            ),
        )
        self._note_header()

    def _records(self) -> Iterator[Records]:
        """Every row of the file, from its first."""
        return iter([self._head])

    def _find_columns(self) -> list[int]:
        return list(range(self._header.left, self._header.right))

    def _checked(self, records: Records, kept: Bools, last: bool, odd: OddRows) -> Block:
        """Of the `kept` records, those that are rows, with all their cells."""
        raise NotImplementedError

    @cached_property
    def columns(self) -> list[str]:  # type: ignore[override]
        sections = [*SECTION_NAMES[: self._outline.depth]]
        every = unique_names(self._names + sections, self._name, lambda _: None)
        self.layout.sections = every[len(self._names) :]
        return self.layout.sections + self._names

    def blocks(self) -> Iterator[Block]:
        odd, count = OddRows(self._name, self.unit), 0
        for (frame, lines), totals in self._marked(odd):
            odd.note("total", lines[totals])
            count += int(totals.sum())
            yield (frame.filter(~totals), lines[~totals]) if totals.any() else (frame, lines)
        if verdict := self._totals.verdict:
            odd.note("summary", np.array(verdict.doubted, int))
            odd.note("slight", np.array(verdict.slight, int))
        self.layout.totals = count
        odd.announce(self._listener)

    def totals(self) -> Iterator[Block]:
        for (frame, lines), totals in self._marked(OddRows(self._name, self.unit)):
            if totals.any() and (verdict := self._totals.verdict):
                # A total of all sections belongs to none.
                overall = pl.Series(np.isin(lines, verdict.overall))
                sections = [c.set(overall, None) for c in frame[:, : self._outline.depth]]
                yield frame.with_columns(sections).filter(totals), lines[totals]

    def _marked(self, odd: OddRows) -> Iterator[tuple[Block, Bools]]:
        if self._options.totals == "keep":
            return ((block, np.zeros(len(block[1]), bool)) for block in self._outlined(odd))
        return self._totals.marked(self._outlined(odd))

    @cached_property
    def _numeric(self) -> list[int]:
        kinds = self._header.kinds
        return [index for index, at in enumerate(self._positions) if kinds.get(at) == "number"]

    @cached_property
    def _outline(self) -> Outline:
        area = self._place.area._replace(top=self._header.body)
        first = self._head.within(area)
        first = first.cut(0, len(first.lines) - self._footer(first))
        kept = filled_counts(first.cells) > 0
        block = self._named(self._filled_in(first).filter(kept)), first.lines[kept]
        return Outline.of(block, self._header, self._numeric, self._looks)

    def _filled_in(self, records: Records) -> pl.DataFrame:
        return records.cells

    @cached_property
    def _parents(self) -> set[int]:
        return set()

    @cached_property
    def _totals(self) -> TotalRows:
        units = self.layout.units
        return TotalRows(
            partial(self._outlined, OddRows(self._name, self.unit)),
            [f"{name} {units.get(name, '')}" for name in self._names],
            self._numeric,
            self._outline.depth,
            self._looks,
            self._header.left,
            self._parents,
            self._options.totals == "drop",
        )

    def _outlined(self, odd: OddRows) -> Iterator[Block]:
        for frame, lines in self._outline.applied(self._rows(odd), self._parents):
            yield pl.DataFrame(dict(zip(self.columns, frame, strict=True))), lines

    def _rows(self, odd: OddRows) -> Iterator[Block]:
        headers = [[cell_at(row, at) for at in self._positions] for row in self._header.written]
        for records, last in self._body(odd):
            kept = odd.with_values(records.cells, records.lines, len(self._names))
            cells, lines = self._checked(records, kept & ~self._asides(records, odd), last, odd)
            block = self._named(cells), lines
            for row in headers:
                block = odd.without_headers(*block, row)
            yield block

    def _asides(self, records: Records, odd: OddRows) -> Bools:
        """The rows that open each further page of a printed report, and notes between rows."""
        found: Bools = (filled_counts(records.cells) == 1) & (len(self._names) > 1)
        if found.any():
            texts = records.cells.filter(found).select(pl.coalesce(pl.all())).to_series()
            titles = ["".join(row) for row in self._titles.rows()]
            pages = (texts.is_in(titles) | texts.str.contains(NEXT_PAGE)).to_numpy()
            notes = texts.str.contains(NAMED_NOTE + r"\s*\S").to_numpy() & ~pages
            odd.note("header", records.lines[found][pages])
            for at in np.flatnonzero(found)[notes].tolist():
                odd.note("remark", self._add_notes(records.cut(at, at + 1)))
            found[found] = pages | notes
        return found

    def _named(self, cells: pl.DataFrame) -> pl.DataFrame:
        columns, empty = cells.get_columns(), pl.Series(dtype=pl.String).clear(len(cells))
        chosen = (columns[at] if at < len(columns) else empty for at in self._positions)
        return pl.DataFrame(dict(zip(self._names, chosen, strict=True)))

    def _body(self, odd: OddRows) -> Iterator[tuple[Records, bool]]:
        """The records from the header to the footnotes, and whether they are the last."""
        area, held, start = self._place.area, None, self._header.body
        for records in self._within(area._replace(top=start)):
            held = records if held is None else held.joined(records)
            if area.bottom == ENDLESS and self._finds_tables and (end := self._end(held)):
                held = held.cut(0, end)
                break
            if (ready := len(held.lines) - 3 * REACH) > 0 and not self._whole:
                yield held.cut(0, ready), False
                held, start = held.cut(ready), start + ready
        if held is None:
            return
        end = len(held.lines) - self._footer(held)
        odd.note("footer", self._add_notes(held.cut(end)))
        used = np.flatnonzero(filled_counts(held.cut(0, end).cells))
        bottom = start + int(used.max(initial=-1)) + 1
        self.layout.range = str(
            Area(self._header.top, self._positions[0], bottom, self._positions[-1] + 1)
        )
        yield held.cut(0, end), True

    def _footer(self, last: Records) -> int:
        return 0 if self._options.range else footer_rows(last, self._header, self._looks)

    @property
    def _finds_tables(self) -> bool:
        return not self._options.range and bool(self._header.written)

    def _end(self, held: Records) -> int | None:
        """Where another table starts, if that is further down than the rows that were looked at."""
        found = table_end(held, self._header, self._looks, self._titles.rows())
        if found is None or not found[0]:
            return None
        line = int(held.lines[found[0]])
        text = (
            f"{self._name}: another table starts at {self.unit} {line}, and is not read. "
            f"{option_name('range')} picks the cells to read."
        )
        self._listener(Notice(text, "warning", self._name, line))
        return found[0]

    def _within(self, area: Area) -> Iterator[Records]:
        passed = 0
        for records in self._records():
            own = area._replace(top=max(0, area.top - passed), bottom=area.bottom - passed)
            if len((records_within := records.within(own)).lines):
                yield records_within
            passed += len(records.lines)
            if passed >= area.bottom:
                return

    def _choose(self, places: list[TablePlace]) -> int:
        """The one that `table` names: by its position, or by a name that ends in it."""
        wanted, count = self._options.table, len(places)
        if count == 1:
            return 0
        starts = listed(
            (str(Area(p.header.top, p.header.left)).split(":")[0] for p in places), count
        )
        held = f"{self._name} holds {count} tables, which start at {starts}."
        if wanted is None:
            text = f"{held} The first was read. {option_name('table', 2)} picks the second."
            self._listener(Notice(text, "warning", self._name))
            return 0
        number = "1" if wanted == Path(self._name).stem else wanted.rpartition("_")[2]
        if number.isdecimal() and 1 <= int(number) <= count:
            return int(number) - 1
        raise InputError(
            f"{held} Give {option_name('table')} a number from 1 to {count}.", file=self._name
        )

    @cached_property
    def _titles(self) -> Records:
        return self._head.within(self._place.area._replace(bottom=self._header.top))

    def _note_header(self) -> None:
        header, name = self._header, self._name
        odd, titles = OddRows(name, self.unit), self._titles
        odd.note("title", self._add_notes(titles))
        rows = without_comments([*titles.rows(), *header.written, *header.sample])
        wide = [
            at
            for at, row in enumerate(rows[: len(titles.lines)])
            if _may_be_data(row, len(self._names))
        ]
        odd.note("wide", titles.lines[wide])
        if self._options.header_rows is None and header.may_go_on:
            odd.note("tier", self._head.lines[header.body :][:1])
        odd.announce(self._listener)
        names = dict(zip(self._positions, self._names, strict=True))
        self.layout.units = {names[at]: unit for at, unit in header.units.items() if at in names}
        self.layout.hidden = [names[at] for at in names if at in self._looks.hidden_columns]
        for unit in dict.fromkeys(self.layout.units.values()):
            columns = [column for column, own in self.layout.units.items() if own == unit]
            self.layout.notes.append(f"In {unit}: {listed(columns, len(columns), 20)}")
        body = [row[header.left : header.right] for row in header.sample]
        by_hand = self._options.header_rows is not None
        if not header.written and self._options.header and not by_hand:
            way = option_name("header_rows", 1)
            self._listener(Notice(f"{name}: read as a form, which has no header. {way} takes one."))
        if len(header.written) == 1 and not by_hand and looks_like_data(header.names, body):
            text = (
                f"{name}: the header ({quoted(', '.join(header.names))}) looks like data. If the "
                f"table has no header, add {option_name('header', False)}, or its first row is "
                "lost."
            )
            self._listener(Notice(text, "warning", name, int(self._head.lines[header.top])))
        if self._place.doubtful:
            line = int(self._head.lines[self._place.area.bottom])
            whole = Area(header.top, header.left, right=header.right)
            text = (
                f"{name}: {self.unit} {line} was read as the header of another table. If it is a "
                f"row of this one, add {option_name('range', str(whole))}."
            )
            self._listener(Notice(text, "warning", name, line))

    def _add_notes(self, records: Records) -> Ints:
        """Gives their lines. What a workbook hides is in no note, since notes go to the LLM."""
        looks, notes = self._looks, self.layout.notes
        for row, line in zip(records.rows(), records.lines.tolist(), strict=False):
            shown = [cell for at, cell in enumerate(row) if at not in looks.hidden_columns]
            note = as_note(shown).strip("#` ")
            if note and note not in notes and line - 1 not in looks.hidden_rows:
                notes.append(note)
        return records.lines[filled_counts(records.cells) > 0]


def _may_be_data(row: Row, width: int) -> bool:
    full = "number" in map(kind, row) or filled(row) >= width
    return filled(row) > 2 and full and not is_caption(row)

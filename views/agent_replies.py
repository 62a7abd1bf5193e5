"""Results as another agent gets them: compact JSON that is capped, and says what was cut."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from ..store.base.settings import Option, Settings

Reply = dict[str, Any]

_LONGEST_TEXT = 1000


@dataclass(frozen=True)
class ReplyLimits(Settings):
    max_rows: Annotated[int, Option("The most rows in a result.", "N", ge=1)] = 100
    max_bytes: Annotated[int, Option("The most bytes in a reply.", "N", ge=2000)] = 20_000

    def table(self, about: Reply, tables: Sequence[Reply]) -> str:
        """Each of `tables` has `rows` and `row_count`. A lone one is merged into `about`."""
        rows = min(self.max_rows, max((table["row_count"] for table in tables), default=0))
        longest = _LONGEST_TEXT
        while True:
            cut: set[str] = set()
            parts = [_head(table, rows, cut) for table in tables]
            reply = about | (parts[0] if len(parts) == 1 else {"results": parts} if parts else {})
            reply = _clipped(reply, longest, cut)
            told = {"cut": " ".join(sorted(cut))} if cut else {}
            text = json.dumps(told | reply, ensure_ascii=False, separators=(",", ":"), default=str)
            if len(text.encode(errors="replace")) <= self.max_bytes:
                return text
            if rows > 1:
                rows = rows * 3 // 4
            elif longest > 50:
                longest //= 2
            else:
                return json.dumps({"cut": f"One row passes {self.max_bytes:,} bytes. Select less."})

    def text(self, whole: str, advice: str) -> str:
        data = whole.encode(errors="replace")
        if len(data) <= self.max_bytes:
            return whole
        told = f"\n[Cut: it has {len(data):,} bytes, and the limit is {self.max_bytes:,}. {advice}]"
        return data[: self.max_bytes - len(told)].decode(errors="ignore") + told


def _head(table: Reply, rows: int, cut: set[str]) -> Reply:
    if table["row_count"] > rows:
        cut.add(f"Only the first {rows:,} of {table['row_count']:,} rows are here.")
    return table | {"rows": table["rows"][:rows]}


def _clipped(value: Any, longest: int, cut: set[str]) -> Any:
    if isinstance(value, dict):
        return {name: _clipped(item, longest, cut) for name, item in value.items()}
    if isinstance(value, list):
        return [_clipped(item, longest, cut) for item in value]
    if isinstance(value, str) and len(value) > longest:
        cut.add(f"Texts that end in … were cut to {longest:,} characters.")
        return f"{value[:longest]}…"
    return value

"""The journal of a run's LLM calls: what was bought, and what may be reused.

Each attempt writes two JSON lines with the same `call` number: one before it is sent, with the
most it can cost, and one when it ends. So an attempt that a crash cut short still counts.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import TypeAdapter, ValidationError

from ..base.errors import InputError
from ..files.atomic import PathLike, write_errors

FILE = "calls.jsonl"

Cause = Literal[
    "invalid",
    "empty",
    "truncated",
    "context_overflow",
    "refused",
    "rejected",
    "unsupported",
    "rate_limited",
    "server_error",
    "timeout",
    "connection",
    "bad_key",
    "bad_model",
    "quota",
    "unfinished",
]
Price = tuple[float, float]


@dataclass(frozen=True)
class Call:
    """One attempt at a request."""

    call: int
    """Its number in the run, from 0, in the order of sending."""
    key: str
    """The hash of the request, which all its attempts share."""
    step: str
    attempt: int
    """From 1, and from 1 again after a restart."""
    started: float
    """Unix time."""
    max_tokens: int
    cause: Cause | None = "unfinished"
    """Why it failed; None for a valid reply."""
    detail: str = ""
    prompt: str = ""
    reply: str = ""
    """As the server sent it, before any cleaning."""
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    """Whether the token counts are our own, because the server gave none."""
    cost: float | None = None
    """In US dollars; None without a price."""
    seconds: float = 0.0


_CALL = TypeAdapter(Call)
CALL_COLUMNS = pl.Schema(
    {
        "call": pl.Int64,
        "key": pl.String,
        "step": pl.String,
        "attempt": pl.Int64,
        "started": pl.Float64,
        "max_tokens": pl.Int64,
        "cause": pl.String,
        "detail": pl.String,
        "prompt": pl.String,
        "reply": pl.String,
        "input_tokens": pl.Int64,
        "output_tokens": pl.Int64,
        "estimated": pl.Boolean,
        "cost": pl.Float64,
        "seconds": pl.Float64,
    }
)


def cost_of(input_tokens: int, output_tokens: int, price: Price | None) -> float | None:
    """US dollars, at a price for a million input and a million output tokens."""
    return (input_tokens * price[0] + output_tokens * price[1]) / 1e6 if price else None


@dataclass(frozen=True)
class Usage:
    """Totals over attempts, failed ones included."""

    calls: int = 0
    failed_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    estimated_calls: int = 0

    def plus(self, call: Call, price: Price | None = None) -> "Usage":
        cost = cost_of(call.input_tokens, call.output_tokens, price) if price else call.cost
        return Usage(
            self.calls + 1,
            self.failed_calls + (call.cause is not None),
            self.input_tokens + call.input_tokens,
            self.output_tokens + call.output_tokens,
            self.cost if cost is None else (self.cost or 0.0) + cost,
            self.estimated_calls + call.estimated,
        )

    def brief(self) -> str:
        """A few words for a progress bar."""
        text = f"{self.calls:,} calls, {self.input_tokens + self.output_tokens:,} tokens"
        return text if self.cost is None else f"{text}, {dollars(self.cost)}"

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def dollars(amount: float) -> str:
    if amount >= 1 or amount == 0:
        return f"${amount:,.2f}"
    return f"${amount:.4f}" if amount >= 1e-3 else f"${amount:.6f}"


class Journal:
    """Appends to a run's journal, and finds its reusable replies. The caller holds the run's lock.

    Only the places of replies stay in memory. Nothing is created before the first write.
    """

    def __init__(self, run_path: PathLike) -> None:
        self.path = Path(run_path) / FILE
        self.usage = Usage()
        self.next_number = 0
        self._offsets: dict[str, int] = {}
        for offset, call in _attempts(self.path):
            self._note(offset, call)
            self.next_number = max(self.next_number, call.call + 1)

    def begin(self, call: Call) -> None:
        """Record an attempt that is about to be sent, numbered `next_number`."""
        self._append(call)
        self.next_number = call.call + 1

    def finish(self, call: Call) -> None:
        self._note(self._append(call), call)

    def recall(self, key: str) -> Call | None:
        """The request's latest attempt that was valid or found it too long."""
        if key not in self._offsets:
            return None
        with self.path.open("rb") as file:
            file.seek(self._offsets[key])
            return _CALL.validate_json(file.readline())

    def _note(self, offset: int, call: Call) -> None:
        self.usage = self.usage.plus(call)
        if call.cause in (None, "truncated", "context_overflow"):
            self._offsets[call.key] = offset

    def _append(self, call: Call) -> int:
        with write_errors(self.path):
            if not self.next_number:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab+") as file:
                if file.tell():
                    file.seek(-1, 2)
                    # A torn last line must not swallow the next one.
                    if file.read(1) != b"\n":
                        file.write(b"\n")
                offset = file.tell()
                file.write(_CALL.dump_json(call, exclude_defaults=True) + b"\n")
        return offset


def _attempts(path: Path) -> Iterator[tuple[int, Call]]:
    """Each attempt once, with its offset: as it ended or, failing that, as it began."""
    unfinished: dict[int, tuple[int, Call]] = {}
    for offset, call in _lines(path):
        if call.cause == "unfinished":
            unfinished[call.call] = offset, call
        else:
            unfinished.pop(call.call, None)
            yield offset, call
    yield from unfinished.values()


def _lines(path: Path) -> Iterator[tuple[int, Call]]:
    offset = 0
    try:
        with path.open("rb") as file:
            for line in file:
                try:
                    yield offset, _CALL.validate_json(line)
                except ValidationError:
                    pass
                finally:
                    offset += len(line)
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_calls(run_path: PathLike, keys: set[str] | None = None) -> pl.DataFrame:
    """A row for each attempt, or for those with one of `keys`, in the order of sending."""
    calls = (call for _, call in _attempts(Path(run_path) / FILE))
    rows = [vars(call) for call in calls if keys is None or call.key in keys]
    return pl.DataFrame(rows, schema=CALL_COLUMNS).sort("call")


def total_usage(run_path: PathLike, price: Price | None = None) -> Usage:
    """The whole run's totals. Costs are at `price`, or else at the price each call was made at."""
    usage = Usage()
    for _, call in _attempts(Path(run_path) / FILE):
        usage = usage.plus(call, price)
    return usage

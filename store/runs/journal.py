"""The journal of a run's LLM calls: what was bought, and what may be reused.

Each attempt writes two JSON lines with the same `call` number: one before it is sent, with the
most it can cost, and one when it ends. So an attempt that a crash cut short still counts
against the limits.
"""

import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Literal

import polars as pl
from pydantic import TypeAdapter, ValidationError

from ..base.errors import InputError
from ..files.atomic import PathLike, write_errors
from .run_folder import run_price
from .status import running_since

FILE = "calls.jsonl"

Cause = Literal[
    "invalid",
    "empty",
    "truncated",
    "thinking",
    "context_overflow",
    "maybe_cut",
    "crowded",
    "oversized",
    "refused",
    "rejected",
    "unsupported",
    "rate_limited",
    "server_error",
    "timeout",
    "connection",
    "bad_key",
    "forbidden",
    "bad_model",
    "quota",
    "unfinished",
]
_UNANSWERED = ("unfinished", "timeout", "connection", "oversized")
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
    """From 1, and from 1 again after a restart. 0 is no attempt: a request too long to send."""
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
    model: str = ""
    """The name of a second model, whose `cost` is at its own price. Empty for the run's own."""
    cached_tokens: int = 0
    """Of the input, those that the server read from its cache."""
    cache_write_tokens: int = 0
    """Those that it wrote there."""

    def cost_at(self, price: Price | None) -> float | None:
        return cost_of(self.input_tokens, self.output_tokens, price, self.cache_write_tokens)

    @property
    def unanswered(self) -> bool:
        """Whether it may have been billed and nothing came back: its counts are a reservation."""
        return self.estimated and self.cause in _UNANSWERED


_CALL = TypeAdapter(Call)
_TYPES: dict[object, type] = {int: int, float: float, float | None: float, bool: bool}
CALL_COLUMNS = pl.Schema({name: _TYPES.get(of, str) for name, of in Call.__annotations__.items()})


def cost_of(
    input_tokens: int, output_tokens: int, price: Price | None, written: int = 0
) -> float | None:
    """US dollars, at a price for a million input and a million output tokens.

    Tokens `written` to a cache cost a quarter more. Discounts for reading it differ, so none is
    taken.
    """
    return (
        ((input_tokens + written / 4) * price[0] + output_tokens * price[1]) / 1e6
        if price
        else None
    )


def priced(call: Call, price: Price | None) -> Call:
    """The attempt at a price; without one, at the price that it was made at."""
    cost = call.cost_at(None if call.model else price)
    return call if cost in (None, call.cost) else replace(call, cost=cost)


def settled(call: Call, price: Price | None) -> Call:
    """The attempt as every report counts it: at the run's price, and a reservation as nothing."""
    call = priced(call, price)
    if not call.unanswered:
        return call
    call = replace(call, input_tokens=0, output_tokens=0, cache_write_tokens=0)
    return replace(call, estimated=False, cost=call.cost and 0.0)


@dataclass(frozen=True)
class Usage:
    """Totals over attempts, failed ones included."""

    calls: int = 0
    failed_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    estimated_calls: int = 0
    unanswered_calls: int = 0
    """Attempts that may have been billed, though nothing came back. They add no tokens or cost."""
    unanswered_cost: float = 0.0
    """The most that those can have cost. A budget counts it."""
    cached_tokens: int = 0
    """Of the input tokens, those that the server read from its cache."""
    calls_in_flight: int = 0
    """Those that a running command still waits for. They have not failed."""

    def plus_in_flight(self, call: Call, price: Price | None) -> "Usage":
        return replace(
            self,
            calls=self.calls + 1,
            unanswered_cost=self.unanswered_cost + (priced(call, price).cost or 0.0),
            calls_in_flight=self.calls_in_flight + 1,
        )

    def plus(self, call: Call, price: Price | None) -> "Usage":
        used, lost = settled(call, price), priced(call, price).cost if call.unanswered else None
        return Usage(
            self.calls + 1,
            self.failed_calls + (call.cause is not None),
            self.input_tokens + used.input_tokens,
            self.output_tokens + used.output_tokens,
            self.cost if used.cost is None else (self.cost or 0.0) + used.cost,
            self.estimated_calls + used.estimated,
            self.unanswered_calls + call.unanswered,
            self.unanswered_cost + (lost or 0.0),
            self.cached_tokens + call.cached_tokens,
            self.calls_in_flight,
        )

    @property
    def valid_calls(self) -> int:
        return self.calls - self.failed_calls - self.calls_in_flight

    @property
    def most_cost(self) -> float:
        return (self.cost or 0.0) + self.unanswered_cost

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

    def __init__(self, run_path: PathLike, price: Price | None = None) -> None:
        self.path, self.price = Path(run_path) / FILE, price or run_price(run_path)
        self.usage = Usage()
        self.next_number = 0
        self._offsets: dict[str, int] = {}
        with reading(self.path) as file:
            for offset, call in read_attempts(file, [0], onward=True):
                self._note(offset, call)
                self.next_number = max(self.next_number, call.call + 1)

    def begin(self, call: Call) -> None:
        """Record an attempt that is about to be sent, numbered `next_number`."""
        self._append(call)
        self.next_number = call.call + 1

    def finish(self, call: Call) -> None:
        self._note(self._append(call), call)

    def note_too_long(self, call: Call) -> None:
        """Record that a request was split unsent, so that a restart splits it alike."""
        self._offsets[call.key] = self._append(replace(call, call=-1, attempt=0))

    def recall(self, key: str) -> Call | None:
        """The request's latest attempt that was valid or found it too long."""
        if key not in self._offsets:
            return None
        with reading(self.path) as file:
            return next((call for _, call in read_attempts(file, [self._offsets[key]])), None)

    def _note(self, offset: int, call: Call) -> None:
        if call.attempt:
            self.usage = self.usage.plus(call, self.price)
        if call.cause in (None, "truncated", "context_overflow"):
            self._offsets[call.key] = offset

    def _append(self, call: Call) -> int:
        with write_errors(self.path):
            if not self.next_number:
                self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with self.path.open("ab+") as file:
                if file.tell():
                    file.seek(-1, 2)
                    # A torn last line must not swallow the next one.
                    if file.read(1) != b"\n":
                        file.write(b"\n")
                offset = file.tell()
                file.write(_CALL.dump_json(priced(call, self.price), exclude_defaults=True) + b"\n")
        return offset


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """The journal's file, which is empty until the first call."""
    try:
        with path.open("rb") if path.exists() else io.BytesIO() as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", file=str(path)) from error


def read_attempts(
    file: BinaryIO, offsets: Iterable[int], *, onward: bool = False
) -> Iterator[tuple[int, Call]]:
    """Each attempt once, with its offset: as it ended or, failing that, as it began.

    It reads the line at each offset or, with `onward`, every line from there.
    """
    unfinished: dict[int, tuple[int, Call]] = {}
    for offset in offsets:
        file.seek(offset)
        for line in file if onward else [file.readline()]:
            with suppress(ValidationError):  # A line that a crash tore, or that is being written.
                call = _CALL.validate_json(line)
                unfinished[call.call] = offset, call
                if call.cause != "unfinished":
                    yield unfinished.pop(call.call)
            offset += len(line)
    yield from unfinished.values()


def calls_frame(
    attempts: Iterable[tuple[int, Call]], keys: Collection[str] | None, price: Price | None
) -> pl.DataFrame:
    calls = (call for _, call in attempts if call.attempt and (keys is None or call.key in keys))
    rows = [vars(settled(call, price)) for call in calls]
    return pl.DataFrame(rows, schema=CALL_COLUMNS).unique("call", keep="last").sort("call")


def read_calls(run_path: PathLike, keys: set[str] | None = None) -> pl.DataFrame:
    """A row for each attempt, or for those with one of `keys`, in the order of sending."""
    with reading(Path(run_path) / FILE) as file:
        return calls_frame(read_attempts(file, [0], onward=True), keys, run_price(run_path))


def total_usage(run_path: PathLike, price: Price | None = None) -> Usage:
    """The whole run's totals, at its own price unless another is given."""
    usage, price, since = Usage(), price or run_price(run_path), running_since(Path(run_path))
    with reading(Path(run_path) / FILE) as file:
        for _, call in read_attempts(file, [0], onward=True):
            if call.cause == "unfinished" and call.started >= since:
                usage = usage.plus_in_flight(call, price)
            elif call.attempt:
                usage = usage.plus(call, price)
    return usage

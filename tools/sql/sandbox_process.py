"""The program that runs written SQL. It is started as a script, and imports nothing of ours.

Messages have eight bytes of length first. The parent's are pickles. A reply is one letter and a
body: K for ready, T for an Arrow table, E for an error's text. A column's name follows its
position, INTERVAL if it spells intervals, and a colon.
"""

import os
import pickle
import queue
import signal
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import IO, Any

Run = Callable[[str, list[Any]], Iterator[Any]]

INTERVAL = "i"
_BATCH_ROWS = 2048
# Arrow has these types, but polars does not.
_AS_TEXT = (
    "INTERVAL",
    "UUID",
    "BIT",
    "UNION",
    "VARIANT",
    "BIGNUM",
    "BLOB",
    "TIME WITH",
    "MAP",
    "ENUM",
    "UHUGEINT",
)


def send(stream: IO[bytes], *parts: Any) -> None:
    stream.write(sum(map(len, parts)).to_bytes(8, "big"))
    for part in parts:
        stream.write(part)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes:
    """Empty once the other side has gone."""
    size = int.from_bytes(stream.read(8), "big")
    message = stream.read(size)
    return message if len(message) == size else b""


def _duckdb(setup: dict[str, Any]) -> Run:
    import duckdb
    import pyarrow as pa

    connection = duckdb.connect(":memory:", config=setup["config"])
    while setup["frames"]:
        name, stream = setup["frames"].popitem()
        connection.register("incoming table", pa.ipc.open_stream(stream).read_all())
        connection.execute(f'CREATE TABLE {name} AS FROM "incoming table"').fetchall()
        connection.unregister("incoming table")
    for statement in setup["statements"]:
        connection.execute(statement).fetchall()

    def run(sql: str, parameters: list[Any]) -> Iterator[Any]:
        with connection.cursor() as cursor:
            kinds = [statement.type.name for statement in cursor.extract_statements(sql)]
            # A PIVOT first keeps its column names in a temporary type, which makes it MULTI.
            if kinds not in (["SELECT"], ["MULTI"]):
                raise ValueError("Only one SELECT statement can be run.")
            cursor.execute("BEGIN READ ONLY").fetchall()
            relation = cursor.sql(sql, params=parameters or None)
            marks = (INTERVAL * (str(dtype) == "INTERVAL") for dtype in relation.types)
            names = [f"{at}{mark}:{relation.columns[at]}" for at, mark in enumerate(marks)]
            texts = [any(kind in str(dtype) for kind in _AS_TEXT) for dtype in relation.types]
            if any(texts):
                columns = (f"#{at}{'::VARCHAR' * text}" for at, text in enumerate(texts, 1))
                relation = relation.project(", ".join(columns))
            batches = relation.to_arrow_reader(_BATCH_ROWS)
            yield pa.RecordBatch.from_pylist([], batches.schema).rename_columns(names)
            yield from (batch.rename_columns(names) for batch in batches)

    return run


def folded(text: object) -> str | None:
    """For SQLite, whose own lower() knows only ASCII: a text without its case and accents."""
    if text is None or str(text).isascii():
        return text if text is None else str(text).lower()
    letters = unicodedata.normalize("NFD", str(text).lower())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _sqlite(setup: dict[str, Any]) -> Run:
    import sqlite3

    import pyarrow as pa

    connection = sqlite3.connect(setup["uri"], uri=True)
    connection.text_factory = lambda text: text.decode(errors="backslashreplace")
    connection.execute("PRAGMA temp_store = MEMORY")
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(setup["result_bytes"], 10**9))
    reading = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE}
    # A virtual table, such as json_each or a full-text index, asks for these as it opens.
    virtual = {(sqlite3.SQLITE_UPDATE, "sqlite_master"), (sqlite3.SQLITE_PRAGMA, "data_version")}

    clocks = {"date": setup["today"], "time": "00:00:00"}
    for name, value in (clocks | {"timestamp": " ".join(clocks.values())}).items():
        connection.create_function(f"current_{name}", 0, value.__str__, deterministic=True)
    connection.create_function("folded", 1, folded, deterministic=True)

    def authorize(
        action: int, name: str | None, part: str | None, _: str | None, view: str | None
    ) -> int:
        if action == sqlite3.SQLITE_FUNCTION:
            allowed = part not in ("load_extension", "fts3_tokenizer", "random", "randomblob")
        elif action == sqlite3.SQLITE_READ:
            allowed = name not in setup["hidden"] or view in setup["given"] or not part
        else:
            allowed = action in reading or (action, name) in virtual
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    connection.set_authorizer(authorize)

    def column(values: list[Any]) -> Any:
        """SQLite lets a column mix numbers and text."""
        try:
            return pa.array(values)
        except pa.ArrowException:
            return pa.array([None if value is None else str(value) for value in values])

    def run(sql: str, parameters: list[Any]) -> Iterator[Any]:
        cursor = connection.execute(sql, parameters)
        if cursor.description is None:
            raise ValueError("Only one SELECT statement can be run.")
        names = [f"{at}:{name}" for at, (name, *_) in enumerate(cursor.description)]
        rows = cursor.fetchmany(setup["rows"] + 1)
        yield pa.record_batch(
            [column([row[at] for row in rows]) for at in range(len(names))], names
        )

    return run


def _result(batches: Iterator[Any], most_rows: int, most_bytes: int) -> Any:
    import pyarrow as pa

    kept, rows, size = [], 0, 0
    for batch in batches:
        kept.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows > most_rows:
            raise ValueError(f"The result has more than the limit of {most_rows:,} rows.")
        if size > most_bytes:
            raise ValueError(f"The result is larger than the limit of {most_bytes >> 20:,} MB.")
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, kept[0].schema) as writer:
        for batch in kept:
            writer.write_batch(batch)
    return sink.getvalue()


def _private(descriptor: int, mode: str) -> IO[bytes]:
    """Move a standard stream to where no library will look for it.

    On Windows, a library that inspects stdin as it loads waits for any thread that is reading it.
    """
    stream = os.fdopen(os.dup(descriptor), mode)
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    return stream


def _listen(stream: IO[bytes], inbox: "queue.SimpleQueue[Any]") -> None:
    while message := receive(stream):
        inbox.put(pickle.loads(message))
        del message
    os._exit(0)  # Even in the middle of a query: nobody is left to end it.


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Arrow and DuckDB load these where they can, which takes longer than all the rest.
    sys.modules.update(dict.fromkeys(["pandas", "numpy"]))  # type: ignore[arg-type]
    messages, out = _private(0, "rb"), _private(1, "wb")
    setup, run = pickle.loads(receive(messages)), None
    sys.path[:] = setup["path"]
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    while True:
        try:
            if run is None:
                # The libraries load before any thread waits on a pipe.
                for library in ("pyarrow", "sqlite3" if "uri" in setup else "duckdb"):
                    import_module(library)
                threading.Thread(target=_listen, args=(messages, inbox), daemon=True).start()
                run = (_sqlite if "uri" in setup else _duckdb)(setup)
                # A first result loads more modules, which no query's time limit should pay for.
                _result(run("SELECT 1", []), 1, 1024)
                send(out, b"K")
            send(out, b"T", _result(run(*inbox.get()), setup["rows"], setup["result_bytes"]))
        except Exception as error:
            send(out, b"E", (str(error) or type(error).__name__).encode(errors="replace"))
            if run is None:
                os._exit(1)


if __name__ == "__main__":
    main()

"""A user's file as bytes and as text: gzip, encodings and line endings."""

import codecs
import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from ..base.errors import InputError, did_you_mean
from ..base.events import Listener, Notice
from .limits import MAX_CELL_CHARACTERS, MAX_LINE_CHARACTERS, check_unpacked

FORMATS = "CSV, TSV, JSON Lines (each also gzipped), Parquet or Excel"
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_UTF8_LETTER = re.compile(rb"[\xc3-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]")
_CHUNK = 2**20


class File:
    """A file that can be read many times. A pipe is kept in memory to allow that."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, str(path)
        self._piped: bytes | None = None
        with self._errors():
            if path.is_dir():
                raise InputError(f"{path} is a folder. Give a {FORMATS} file.")
            if not path.exists():
                beside = [file.name for file in path.parent.glob("*")]
                raise InputError(f"There is no file {path}.{did_you_mean(path.name, beside)}")
            if path.is_fifo():
                self._piped = path.read_bytes()
            elif not path.is_file():
                raise InputError(f"{path} is not a regular file. Give a {FORMATS} file.")
        with self.open() as file:
            self.magic = file.read(8)
            self.size = file.seek(0, io.SEEK_END)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with self._errors():
            if self._piped is not None:
                yield io.BytesIO(self._piped)
            else:
                with self.path.open("rb") as file:
                    yield file

    def digest(self) -> str:
        digest = hashlib.sha256()
        with self.open() as file:
            while chunk := file.read(_CHUNK):
                digest.update(chunk)
        return digest.hexdigest()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{self.name} is damaged or incomplete: {error}.") from error
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror or error}.") from error


class TextFile:
    """A text file whose encoding has been checked to its last byte."""

    def __init__(self, file: File, listener: Listener) -> None:
        self.file, self.name = file, file.name
        self.encoding = self._encoding(listener)

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """The text, with every line ending as a line feed."""
        with (
            self.file.open() as file,
            io.TextIOWrapper(self._unpacked(file), self.encoding) as text,
        ):
            yield text

    def line(self, text: TextIO, number: int) -> str:
        """The rest of the current line, which is never held beyond the limit."""
        line = text.readline(MAX_LINE_CHARACTERS)
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError(
                f"{self.name}, line {number}: the line is too long. The limits are "
                f"{MAX_LINE_CHARACTERS:,} characters a line and {MAX_CELL_CHARACTERS:,} a cell."
            )
        return line

    def _unpacked(self, file: BinaryIO) -> BinaryIO:
        if self.file.magic.startswith(b"\x1f\x8b"):
            return gzip.GzipFile(fileobj=file)  # type: ignore[return-value]
        return file

    def _chunks(self) -> Iterator[bytes]:
        with self.file.open() as file:
            stream, total = self._unpacked(file), 0
            while chunk := stream.read(_CHUNK):
                total += len(chunk)
                check_unpacked(self.name, file.tell(), total)
                yield chunk

    def _encoding(self, listener: Listener) -> str:
        head = next(self._chunks(), b"")[:1000]
        encoding = next((name for mark, name in _MARKS if head.startswith(mark)), "utf-8-sig")
        even, odd = head[::2].count(0), head[1::2].count(0)
        if encoding == "utf-8-sig" and max(even, odd) > len(head) / 4 > 8 * min(even, odd):
            encoding = "utf-16-le" if odd > even else "utf-16-be"
        line = self._first_bad_line(encoding)
        if line is None:
            return encoding
        # Windows-1252 accepts nearly any bytes, so it would garble a damaged UTF-8 file in silence.
        if (
            encoding != "utf-8-sig"
            or head.startswith(codecs.BOM_UTF8)
            or self._first_bad_line("cp1252") is not None
            or any(_UTF8_LETTER.search(chunk) for chunk in self._chunks())
        ):
            raise InputError(
                f"{self.name}, line {line}: the text is damaged, mixes encodings, or is not in "
                "UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
            )
        listener(
            Notice(
                f"{self.name} is not UTF-8 (see line {line}), so it was read as Windows-1252. "
                "If its letters look wrong, save it as UTF-8."
            )
        )
        return "cp1252"

    def _first_bad_line(self, encoding: str) -> int | None:
        decoder, line = codecs.getincrementaldecoder(encoding)(), 1
        try:
            for chunk in self._chunks():
                if encoding in ("utf-8-sig", "cp1252") and 0 in chunk:
                    line += chunk[: chunk.index(0)].count(b"\n")
                    raise InputError(
                        f"{self.name}, line {line}: a NUL byte, so the file is damaged or is not "
                        f"text. Remove such bytes, or give a {FORMATS} file."
                    )
                line += decoder.decode(chunk).count("\n")
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            return line + error.object[: error.start].count(b"\n")
        return None

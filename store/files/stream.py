"""A user's file as bytes and as text: gzip, encodings and line endings."""

import codecs
import gzip
import hashlib
import io
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..base.errors import InputError, did_you_mean
from ..base.events import Listener, Notice
from ..base.wording import option_name
from .limits import MAX_CELL_CHARACTERS, MAX_LINE_CHARACTERS, check_unpacked

BLOCK_BYTES = 2**21
# The first of these that fits is taken. The two byte orders of unmarked UTF-16 share last place.
_PREFERRED = {"utf_8": 0, "utf_16": 0, "utf_32": 0, "cp1252": 1, "utf_16_le": 2, "utf_16_be": 2}
# Enough to rule out only text that is a third unprintable: tables look messy to the library.
_MAX_MESS = 2.5


class File:
    """A file that can be read many times. A pipe is kept in memory to allow that."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        """With `content`, as of an attachment, `path` is only its name."""
        self.path, self.name, self._piped = path, str(path), content
        if content is None:
            self._find(path)
        with self.open() as file:
            self.magic = file.read(12)
            self.size = file.seek(0, io.SEEK_END)

    def _find(self, path: Path) -> None:
        with self._errors():
            if not path.exists():
                hint = did_you_mean(path.name, [file.name for file in path.parent.glob("*")])
                raise InputError(f"There is no file {path}.{hint}", file=self.name)
            if path.is_fifo():
                self._piped = path.read_bytes()
            elif not path.is_file():
                raise self.error("is a folder." if path.is_dir() else "is not a regular file.")
            self._version = self._current_version()

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with self._errors():
            if self._piped is not None:
                yield io.BytesIO(self._piped)
            else:
                with self.path.open("rb") as file:
                    self.check_unchanged()
                    yield file
                    self.check_unchanged()

    def check_unchanged(self) -> None:
        """Everything read so far, and so its hash too, is then of one content."""
        with self._errors():
            if self._piped is None and self._current_version() != self._version:
                raise self.error("changed while it was being read. Try again once it is complete.")

    def _current_version(self) -> tuple[int, int, int]:
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def digest(self) -> str:
        with self.open() as file:
            return str(hashlib.file_digest(file, "sha256").hexdigest())  # type: ignore[call-overload]

    def error(self, text: str, line: int | None = None) -> InputError:
        """An error whose text follows the file's name, or its name and line."""
        place = self.name if line is None else f"{self.name}, line {line}:"
        cause = text if line is None else f"has a fault on line {line}: {text}"
        return InputError(f"{place} {text}", file=self.name, line=line, cause=cause)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error(f"is damaged or incomplete: {error}.") from error
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror or error}.") from error


class TextFile:
    """A text file, in the given encoding or else in UTF-8, UTF-16 or Windows-1252."""

    def __init__(self, file: File, encoding: str | None, listener: Listener) -> None:
        self.file, self.name, self.error = file, file.name, file.error
        self.encoding = encoding or self._encoding()
        if encoding is None and _PREFERRED[self.encoding]:
            guess = "Windows-1252" if self.encoding == "cp1252" else "UTF-16"
            text = (
                f"{self.name} is not UTF-8, so it was read as {guess}. If its letters look "
                f"wrong, name its encoding, as in {option_name('encoding', 'cp1251')}."
            )
            listener(Notice(text, "warning", self.name))

    def blocks(self, longest_line: float = MAX_LINE_CHARACTERS) -> Iterator[tuple[int, str]]:
        """Whole lines, with every line ending as a line feed, and the number of the first."""
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self.encoding)(), True)
        line, rest = 1, ""
        for chunk in self._chunks():
            try:
                text = rest + decoder.decode(chunk, final=not chunk)
            except UnicodeError as error:
                line += chunk[: getattr(error, "start", 0)].count(b"\n")
                raise self._undecodable(self.encoding, line) from error
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise self.error("a NUL byte, so the file is damaged or is not text.", line)
            if line == 1:
                text = text.removeprefix("\ufeff")
            end = text.rfind("\n") + 1 if chunk else len(text)
            text, rest = text[:end], text[end:]
            if text:
                yield line, text
            line += text.count("\n")
            if len(rest) > longest_line:
                raise self.error(
                    f"the line is too long. The limits are {MAX_LINE_CHARACTERS:,} characters a "
                    f"line and {MAX_CELL_CHARACTERS:,} a cell.",
                    line,
                )

    def read(self) -> str:
        return "".join(text for _, text in self.blocks(math.inf))

    def _chunks(self) -> Iterator[bytes]:
        """The unpacked bytes, cut between characters, and then an empty chunk."""
        with self.file.open() as file:
            packed = self.file.magic.startswith(b"\x1f\x8b")
            stream = gzip.GzipFile(fileobj=file) if packed else file
            while chunk := bytearray(stream.read(BLOCK_BYTES)):
                while not chunk[-2:].isascii() and (more := stream.read(4)):
                    chunk += more
                    check_unpacked(self.name, file.tell(), stream.tell())
                check_unpacked(self.name, file.tell(), stream.tell())
                yield bytes(chunk)
        yield b""

    def _encoding(self) -> str:
        # ASCII reads alike in UTF-8 and Windows-1252, so the sample is the first chunk beyond it.
        telling = (chunk for chunk in self._chunks() if 0 in chunk or not chunk.isascii())
        if (sample := next(telling, None)) is None:
            return "utf_8"
        from charset_normalizer import from_bytes

        fitting = from_bytes(
            sample,
            threshold=_MAX_MESS,
            cp_isolation=list(_PREFERRED),
            preemptive_behaviour=False,
        )
        if not fitting:
            raise self._undecodable("UTF-8, UTF-16 or Windows-1252")
        return min((match.encoding for match in fitting), key=_PREFERRED.__getitem__)

    def _undecodable(self, encoding: str, line: int | None = None) -> InputError:
        return self.error(
            f"{'the text ' if line else ''}is damaged, mixes encodings, or is not in {encoding}. "
            f"Name its encoding, as in {option_name('encoding', 'shift_jis')}.",
            line,
        )

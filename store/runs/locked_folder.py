"""A folder that one process writes at a time, and that a later command may take up again."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ..base.errors import InputError
from ..base.wording import option_name
from ..files.atomic import check_output, recover_within, write_errors, writing_file

_LOCK = ".lock"


@dataclass(frozen=True)
class LockedFolder:
    path: Path
    noun: str
    """What it holds, in messages."""
    option: str
    """The setting that chooses it."""
    manifest: str
    """The name of the file that says what it holds."""
    conflict: Callable[[], str | None]
    """What an existing folder holds, if that is another command's work."""

    def check(self) -> None:
        """Refuse a folder that holds something else, or cannot be written. Nothing is created."""
        if (self.path / self.manifest).exists():
            if held := self.conflict():
                raise self._refusal(f"{self.path} holds {held}.")
        elif self.path.exists() and not self._is_unused():
            raise self._refusal(f"{self.path} exists and is not a {self.noun} folder.")
        check_output(self.path / self.manifest)

    @contextmanager
    def writing(self, manifest: object) -> Iterator[None]:
        """Hold the lock, from the writing of the manifest to the end of the block."""
        self.check()
        lock = FileLock(self.path / _LOCK, timeout=0, thread_local=False)
        with write_errors(self.path):
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            with suppress(OSError):  # It holds users' rows, and may have been there before.
                self.path.chmod(0o700)
            try:
                lock.acquire()
            except Timeout:
                raise self._refusal(f"Another process is writing {self.path} right now.") from None
        try:
            self.check()
            recover_within(self.path)
            write_json(self.path / self.manifest, manifest)
            yield
        finally:
            lock.release()

    def _is_unused(self) -> bool:
        ours = (_LOCK, f".{self.manifest}.")
        return self.path.is_dir() and all(p.name.startswith(ours) for p in self.path.iterdir())

    def _refusal(self, text: str) -> InputError:
        advice = f"Choose another folder with {option_name(self.option)}."
        return InputError(f"{text} {advice}", file=str(self.path))


def write_json(path: Path, value: object) -> None:
    with writing_file(path) as temporary:
        temporary.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")

"""How far a run's latest command has come, and how it ended."""

import math
import os
import socket
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock, Timer
from typing import Literal

from pydantic import BaseModel, ValidationError

from ..base.errors import InputError, StoppedError, describe
from ..base.events import Event, Listener, Progress
from .locked_folder import write_json

_FILE = "status.json"
_SECONDS_BETWEEN_WRITES = 1.0
_RESUMES = "The same command resumes it."


class Status(BaseModel):
    state: Literal["running", "finished", "stopped", "failed"] = "running"
    message: str = ""
    """Why it stopped or failed, and what to do."""
    progress: Progress | None = None
    seconds_left: float | None = None
    """Of that task, at its recent pace. None once that time has passed without news."""
    started: float = 0.0
    """The Unix time at which the command began."""
    process: tuple[str, int] | None = None
    """The host and the process id of a running command."""


def read_status(run: Path) -> Status | None:
    """None for a run whose command kept none."""
    try:
        status = Status.model_validate_json((run / _FILE).read_bytes())
        age = time.time() - (run / _FILE).stat().st_mtime
    except (OSError, ValidationError):
        return None
    if status.process and _is_gone(*status.process):
        message = f"Its process was killed. {_RESUMES}"
        return Status(state="stopped", message=message, progress=status.progress)
    if status.seconds_left is not None and age > status.seconds_left:
        status.seconds_left = None
    return status


def _is_gone(host: str, pid: int) -> bool:
    # On Windows, the signal 0 is not a mere question.
    if os.name == "posix" and host == socket.gethostname():
        try:
            os.kill(pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
    return False


def running_since(run: Path) -> float:
    """When the command that is writing a run began; infinity if there is none."""
    status = read_status(run)
    return status.started if status and status.state == "running" else math.inf


class StatusRecorder:
    """A listener that passes every event on and, while `recording`, keeps progress in the run."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._run: Path | None = None
        self._samples: deque[tuple[float, Progress]] = deque(maxlen=60)
        self._latest: Progress | None = None
        self._reached: Progress | None = None
        """By the command that this one resumes."""
        self._started = 0.0
        self._due: Timer | None = None
        self._lock = RLock()

    def __call__(self, event: Event) -> None:
        self._listener(event)
        if not isinstance(event, Progress) or self._run is None:
            return
        with self._lock:
            self._latest, samples = event, self._samples
            if samples and samples[-1][1].task != event.task:
                samples.clear()
            wait = samples[-1][0] + _SECONDS_BETWEEN_WRITES - time.monotonic() if samples else 0
            if wait <= 0:
                self._write_progress()
            elif self._due is None:  # No other event may come for a long time.
                self._due = Timer(wait, self._write_progress)
                self._due.daemon = True
                self._due.start()

    @contextmanager
    def recording(self, run: Path) -> Iterator[None]:
        earlier = read_status(run)
        self._reached = self._latest = earlier.progress if earlier else None
        self._run, self._started = run, time.time()
        ending = Status(state="stopped", message=f"It was interrupted. {_RESUMES}")
        try:
            self._write(Status(progress=self._reached))
            yield
            ending = Status(state="finished")
        except StoppedError as error:
            ending.message = str(error)
            raise
        except Exception as error:
            cause = str(error) if isinstance(error, InputError) else describe(error)
            ending = Status(state="failed", message=cause)
            raise
        finally:
            with self._lock:
                ending.progress = None if ending.state == "finished" else self._progress()
                self._write(ending)
                self._run = None

    def _progress(self) -> Progress | None:
        """Reading back what is done already undoes nothing."""
        now, then = self._latest, self._reached
        if now and then and (now.task, now.total) == (then.task, then.total):
            return max(now, then, key=lambda event: event.done)
        return now

    def _write_progress(self) -> None:
        with self._lock:
            if (event := self._latest) is None:
                return
            now, samples = time.monotonic(), self._samples
            samples.append((now, event))
            # Not from the very first: what a resumed run has done already comes at no cost.
            then, earlier = samples[min(1, len(samples) - 1)]
            left = None
            if event.total and event.done > earlier.done:
                left = (event.total - event.done) * (now - then) / (event.done - earlier.done)
            self._write(Status(progress=self._progress(), seconds_left=left))

    def _write(self, status: Status) -> None:
        if self._due is not None:
            self._due.cancel()
        self._due, status.started = None, self._started
        if status.state == "running":
            status.process = socket.gethostname(), os.getpid()
        # A full disk is for the run's own files to report.
        with suppress(InputError):
            if self._run is not None:
                write_json(self._run / _FILE, status.model_dump(mode="json"))

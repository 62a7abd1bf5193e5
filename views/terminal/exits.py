"""Turning the ways a command can end into one sentence and an exit status."""

import os
import signal
import sys
from collections.abc import Callable
from types import FrameType

from ...store.base.errors import InputError, StoppedError
from ...store.base.wording import command_line_wording
from .console import show_error, tolerate_any_encoding

UNDER_STANDARD = 1
BAD_INPUT = 2
STOPPED = 3
INTERRUPTED = 130


def _interrupt(number: int, frame: FrameType | None) -> None:
    # An event loop has a handler of its own; a shell's background job has none.
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(number, frame)


def run_command(command: Callable[[], object]) -> None:
    # As for Ctrl-C: unwind, so that workers end and no half-written file stays.
    previous = signal.signal(signal.SIGTERM, _interrupt)
    tolerate_any_encoding()
    try:
        with command_line_wording():
            command()
    except InputError as error:
        show_error(str(error))
        sys.exit(BAD_INPUT)
    except StoppedError as error:
        show_error(str(error), "Stopped")
        sys.exit(STOPPED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        # The reader has gone, as `head` does; Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, previous)

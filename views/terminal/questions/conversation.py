"""The user's side of a conversation, on a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from ....store.base.events import Event, Listener
from ....tools.answers.answer import Answer
from ..console import err, plain, print_json, reporting, say
from .answers import show_answer, show_change_unsaved, show_run

_ENDINGS = ("exit", "quit")


class Terminal:
    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._listener: Listener | None = None
        self._last: Answer | None = None

    def listen(self, event: Event) -> None:
        with nullcontext() if self._listener else self.waiting():
            assert self._listener is not None
            self._listener(event)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Progress is drawn only meanwhile, and never over what the user types."""
        try:
            with reporting() as self._listener:
                yield
        finally:
            self._listener = None

    def questions(self, reading: str) -> Iterator[str]:
        with suppress(ImportError):
            import readline  # noqa: F401 (it gives `input` editing and history)
        hint = "Each question may build on those before it. Type exit, or Ctrl-D, to end."
        err.print(plain(f"{reading}\n{hint}", "dim"), soft_wrap=True)
        with suppress(EOFError):
            while (line := input("" if self._as_json else "\n> ").strip()).lower() not in _ENDINGS:
                if line:
                    yield line
        if self._last is not None and not self._as_json:
            say()
            show_run(self._last)

    def show(self, answer: Answer) -> None:
        self._last = answer
        if self._as_json:
            return print_json(answer.to_json())
        show_answer(answer)
        if answer.other_readings:
            say("To go on with that reading, type /pick 2.", style="dim")
        show_change_unsaved([answer], single=False)
